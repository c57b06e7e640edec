"""The one-page PDF for a physician to sign."""

from __future__ import annotations

import datetime
import re
from pathlib import Path
from typing import TYPE_CHECKING

from bapl.export.colours import SCORE_COLOURS, STATUS_COLOURS
from bapl.export.parts import scored
from bapl.export.report_figures import (
    TABLE_HEIGHT,
    draw_centiloid_scale,
    draw_pictures,
    draw_regional_table,
    pictures_height,
)
from bapl.export.report_notes import Note, SetNotes, result_notes
from bapl.export.sheet import (
    INK,
    LINE_HEIGHT,
    MUTED,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    PANEL,
    Sheet,
    is_printable,
    text_width,
    wrap,
)
from bapl.export.wording import scale_name
from bapl.measure import SCORE_SHARES
from bapl.result import Result
from bapl.scan import Scan
from bapl.summary import PLAQUE_LOAD, STATUS_WORDS, centiloid_words, centiloid_zone, impression, tracer_words
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

TITLE = "Amyloid PET report"
UNPRINTABLE_NOTE = "[U+…] is the Unicode number of a character that this report's font cannot print."

_MARGIN = 40.0
_WIDTH = PAGE_WIDTH - 2 * _MARGIN
_FOOT_TOP = PAGE_HEIGHT - 72
_LEAST_GAP, _MOST_GAP = 8.0, 18.0
_RESULT_HEIGHT = 68.0
_METHOD_SIZE = 7.2
_DETAIL_LINES = 4
# Font size of the notes and scale of the pictures, tried in turn until the page holds everything.
_FITS = ((8.5, 1.0), (8.0, 0.9), (7.5, 0.8), (7.0, 0.7), (6.5, 0.55))


def write_report(analysis: Analysis, path: Path) -> None:
    result = analysis.result
    details, notes = _details(scored(analysis.scan), result), result_notes(result)
    if not all(map(is_printable, [*(value for row in details for value in row.values()), *(n.text for n in notes)])):
        notes.append(Note("Characters", UNPRINTABLE_NOTE))
    method = list(wrap(_method(result), _WIDTH, _METHOD_SIZE))

    sheet = Sheet(TITLE, f"bapl {result.software_version}")
    top = _draw_details(sheet, _draw_title(sheet, result), details)
    _draw_result(sheet, top, result)
    top += _RESULT_HEIGHT
    room = _FOOT_TOP - top - TABLE_HEIGHT - (11 + len(method) * _METHOD_SIZE * LINE_HEIGHT) - 4 * _LEAST_GAP
    set_notes, scale = _fit(notes, room)
    gap = min(_LEAST_GAP + (room - set_notes.height - pictures_height(scale)) / 5, _MOST_GAP)
    set_notes.draw(sheet, _MARGIN, top + gap)
    top += set_notes.height + 2 * gap
    draw_regional_table(sheet, _MARGIN, top, _WIDTH, result)
    top += TABLE_HEIGHT + gap
    draw_pictures(sheet, _MARGIN, top, _WIDTH, scale, analysis)
    top += pictures_height(scale) + gap
    sheet.text(_MARGIN, top, "Method", 8, bold=True)
    sheet.lines(_MARGIN, top + 11, method, _METHOD_SIZE, MUTED)
    _draw_foot(sheet, result)
    path.write_bytes(sheet.pdf())


def _fit(notes: list[Note], room: float) -> tuple[SetNotes, float]:
    """The notes and the pictures share `room`. Returns the notes as set and the scale of the pictures."""
    for size, scale in _FITS:
        set_notes = SetNotes.of(notes, _WIDTH, size)
        if set_notes.height + pictures_height(scale) <= room:
            return set_notes, scale
    return set_notes.cut_to(room - pictures_height(scale)), scale


def _draw_title(sheet: Sheet, result: Result) -> float:
    sheet.text(_MARGIN, 36, TITLE, 17, bold=True)
    sheet.text(_MARGIN + _WIDTH, 41.5, f"Written {datetime.datetime.now():%Y-%m-%d %H:%M}", 8, MUTED, align="right")
    sheet.rule(_MARGIN, 56, _WIDTH, INK, 1)
    return 64


def _details(scan: Scan, result: Result) -> list[dict[str, str]]:
    patient = scan.patient
    return [
        {
            "Patient": _person(patient.name),
            "Patient ID": patient.id,
            "Birth date": _date(patient.birth_date),
            "Study date": _date(patient.study_date),
        },
        {
            "Scan": result.input.name,
            "Tracer": tracer_words(result),
            "Dose": "" if scan.dose_mbq is None else f"{scan.dose_mbq:.0f} MBq",
            "Uptake time": "" if scan.uptake_minutes is None else f"{scan.uptake_minutes:.0f} min",
        },
    ]


def _person(name: str) -> str:
    """DICOM's Hong^Gildong=홍^길동 as Hong Gildong / 홍 길동."""
    groups = (" ".join(group.replace("^", " ").split()) for group in name.split("="))
    return " / ".join(filter(None, groups))


def _date(date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)


def _draw_details(sheet: Sheet, top: float, details: list[dict[str, str]]) -> float:
    for row in details:
        x, height = _MARGIN, 0.0
        for (label, value), share in zip(row.items(), (0.42, 0.3, 0.15, 0.13), strict=True):
            lines, size = _detail_lines(value, _WIDTH * share - 8)
            sheet.text(x, top, label, 6.5, MUTED)
            sheet.lines(x, top + 9, lines or ["not recorded"], size, INK if lines else MUTED)
            x += _WIDTH * share
            height = max(height, max(len(lines), 1) * size * LINE_HEIGHT)
        top += height + 12
    return top + 2


def _detail_lines(value: str, width: float) -> tuple[list[str], float]:
    for size, most in ((9.0, 2), (7.0, _DETAIL_LINES)):
        if len(lines := list(wrap(value, width, size))) <= most:
            return lines, size
    return [*lines[: most - 1], "[cut short]"], size


def _draw_result(sheet: Sheet, top: float, result: Result) -> None:
    grade, centiloid = scored(result.network).grade, scored(result.centiloid)
    sheet.box(_MARGIN, top, _WIDTH, _RESULT_HEIGHT, PANEL, 5)
    x = _MARGIN + 10
    sheet.box(x, top + 10, 54, 48, SCORE_COLOURS[grade], 4)
    sheet.text(x + 27, top + 16, scale_name(result), 8.5, PANEL, bold=True, align="centre")
    sheet.text(x + 27, top + 30, str(grade), 29, PANEL, bold=True, align="centre")
    x += 65
    meaning = "Model's grade; BAPL is for florbetaben only" if result.bapl is None else f"Model: {PLAQUE_LOAD[grade]}"
    sheet.text(x, top + 12, impression(grade).capitalize(), 14, bold=True)
    sheet.text(x, top + 29, meaning, 8.5)
    chips = {f"Status: {STATUS_WORDS[result.status]}": STATUS_COLOURS[result.status]}
    if read := result.physician_read:
        chips[f"Physician: {scale_name(result)} {read.grade}"] = SCORE_COLOURS[read.grade]
    for text, colour in chips.items():
        width = text_width(text, 8) + 9
        sheet.chip(x, top + 46, width, 12, text, colour)
        x += width + 4

    x, width = _MARGIN + 262, _WIDTH - 277
    value = f"Centiloid {centiloid_words(centiloid)}"
    sheet.text(x, top + 12, value, 14, bold=True)
    calibration = scored(result.centiloid_calibration).split()[0]  # the method gives the whole description
    remark = f"{centiloid_zone(centiloid)}, {calibration}; SUVR {result.suvr:.2f}"
    sheet.text(x + text_width(value, 14) + 7, top + 16.6, remark, 7.5, MUTED)
    draw_centiloid_scale(sheet, x, top + 38, width, centiloid)


def _method(result: Result) -> str:
    network, registration, model = scored(result.network), scored(result.registration), scored(result.model)
    slabs = ", ".join(f"{slab.position_mm:g}" for slab in network.slabs)
    minor, significant = SCORE_SHARES
    frames = (
        f" Frames used: {result.input.frames_used} of {result.input.frames}." if (result.input.frames or 1) > 1 else ""
    )
    return (
        f"The PET alone is registered to MNI space ({registration.engine} affine, then a smooth warp) and divided by "
        f"whole cerebellum (SUVR).{frames} A network ({model.backbone}) grades each slice of the {network.plane} slabs "
        f"(MNI {slabs} mm); each slab votes, and the highest grade is the scan's. Regional scores are measured: "
        f"2 from {minor:.0%} and 3 from {significant:.0%} of the region's cortex raised towards white matter. "
        f"Centiloid uses the standard cortical and cerebellar regions; below {CENTILOID_NEGATIVE_BELOW:.0f} is "
        f"negative, above {CENTILOID_POSITIVE_ABOVE:.0f} positive, and between them intermediate. "
        f"This pipeline's Centiloid is {result.centiloid_calibration}."
    )


def _draw_foot(sheet: Sheet, result: Result) -> None:
    line = _FOOT_TOP + 20
    for label, start, share in (("Physician", 0.0, 0.36), ("Signature", 0.4, 0.36), ("Date", 0.8, 0.2)):
        sheet.rule(_MARGIN + _WIDTH * start, line, _WIDTH * share, INK)
        sheet.text(_MARGIN + _WIDTH * start, line + 4, label, 6.5, MUTED)
    sheet.text(_MARGIN, line + 20, result.notice, 8, bold=True)
    scan_digest, model_digest = result.input.sha256 or "", scored(result.model).sha256
    versions = f"bapl {result.software_version} · scan {scan_digest[:12]} · model {model_digest[:12]}"
    sheet.text(_MARGIN + _WIDTH, line + 21, versions, 6.2, MUTED, align="right")
