"""The report's Centiloid scale, regional table and pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bapl.atlas import REGION_NAMES
from bapl.export.colours import DIVIDER_COLOUR, OUTLINE_COLOURS, SCORE_COLOURS, Colour
from bapl.export.parts import scored
from bapl.export.pictures import AXIAL_LEVELS_MM, axial_picture, registration_picture, slab_picture, white_level
from bapl.export.sheet import MUTED, Sheet, text_width, wrap
from bapl.result import Result, SlabVote
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

TABLE_HEIGHT = 86.0

_SCALE_ENDS = (-20.0, 120.0)
_ZONE_COLOURS: tuple[Colour, ...] = ((170, 206, 230), (247, 208, 135), (235, 168, 162))
_BLACK: Colour = (0, 0, 0)
_CAPTION: Colour = (215, 220, 228)
_ROW_HEIGHT = 15.5
_AXIAL_HEIGHT, _SLAB_HEIGHT = 120.0, 81.0
_HEADING, _AXIAL_CAPTION, _SLAB_CAPTION, _GAP = 12.0, 12.0, 27.0, 12.0


def draw_centiloid_scale(sheet: Sheet, x: float, top: float, width: float, centiloid: float) -> None:
    """A value beyond the scale stands at its end."""

    def place(value: float) -> float:
        return float(np.interp(value, _SCALE_ENDS, (x, x + width)))

    edges = (_SCALE_ENDS[0], CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE, _SCALE_ENDS[1])
    for low, high, colour, name in zip(
        edges, edges[1:], _ZONE_COLOURS, ("negative", "intermediate", "positive"), strict=False
    ):
        sheet.box(place(low), top, place(high) - place(low), 11, colour)
        sheet.text((place(low) + place(high)) / 2, top + 3.5, name, 5.5, align="centre")
    for tick in (*edges, 0, 50, 75, 100):
        sheet.box(place(tick) - 0.25, top + 11, 0.5, 2, MUTED)
        bound = {_SCALE_ENDS[0]: "≤", _SCALE_ENDS[1]: "≥"}.get(tick, "")
        sheet.text(place(tick), top + 15, f"{bound}{tick:.0f}", 6.5, MUTED, align="centre")
    sheet.pointer(place(centiloid), top + 1.5, 7.5)


def draw_regional_table(sheet: Sheet, x: float, top: float, width: float, result: Result) -> None:
    """The patient's right stands on the left, as in the pictures."""
    regions = {(region.name, region.side): region for region in result.regions}
    own = {(one.name, one.side): one.score for one in result.physician_read.regions} if result.physician_read else {}
    headings = ("SUVR", "Raised", "Score", "Physician")[: 4 if own else 3]
    side_width, gap = 168.0, 14.0
    step, first_row = side_width / len(headings), top + 24

    sheet.text(x, top, "Regional measurement", 8, bold=True)
    sheet.rule(x, first_row, width, MUTED)
    for row, name in enumerate(REGION_NAMES):
        sheet.text(x, first_row + row * _ROW_HEIGHT + 4.8, name.capitalize(), 8.5)
        sheet.rule(x, first_row + (row + 1) * _ROW_HEIGHT, width)
    for side, left in (("right", x + width - 2 * side_width - gap), ("left", x + width - side_width)):
        centres = [left + (column + 0.5) * step for column in range(len(headings))]
        sheet.text(left + side_width / 2, top, side.capitalize(), 8, bold=True, align="centre")
        sheet.rule(left + 6, top + 10, side_width - 12)
        for centre, heading in zip(centres, headings, strict=True):
            sheet.text(centre, top + 14.5, heading, 7, MUTED, align="centre")
        for row, name in enumerate(REGION_NAMES):
            region, row_top = regions[name, side], first_row + row * _ROW_HEIGHT
            sheet.text(centres[0], row_top + 4.8, f"{region.suvr:.2f}", 8.5, align="centre")
            sheet.text(centres[1], row_top + 4.8, f"{region.raised_share:.0%}", 8.5, align="centre")
            for centre, score in zip(centres[2:], (region.score, own.get((name, side))), strict=False):
                if score:
                    sheet.chip(centre - 9, row_top + 2.25, 18, 11, str(score), SCORE_COLOURS[score])


def pictures_height(scale: float) -> float:
    return (_AXIAL_HEIGHT + _SLAB_HEIGHT) * scale + 2 * _HEADING + _AXIAL_CAPTION + _SLAB_CAPTION + _GAP


def draw_pictures(sheet: Sheet, x: float, top: float, width: float, scale: float, analysis: Analysis) -> None:
    _draw_axial_row(sheet, x, top, width, _AXIAL_HEIGHT * scale, analysis)
    top += _HEADING + _AXIAL_HEIGHT * scale + _AXIAL_CAPTION + _GAP
    half = (width - _GAP) / 2
    _draw_slabs(sheet, x, top, half, _SLAB_HEIGHT * scale, analysis)
    _draw_registration(sheet, x + width - half, top, half, _SLAB_HEIGHT * scale, analysis)


def _heading(sheet: Sheet, x: float, top: float, width: float, title: str, remark: str) -> None:
    sheet.text(x, top, title, 8, bold=True)
    sheet.text(x + width, top + 0.7, remark, 7, MUTED, align="right")


def _draw_cells(sheet: Sheet, x: float, top: float, width: float, height: float, count: int) -> None:
    sheet.box(x, top, width, height, _BLACK)
    for number in range(1, count):
        sheet.box(x + number * width / count - 0.25, top, 0.5, height, DIVIDER_COLOUR)


def _draw_axial_row(sheet: Sheet, x: float, top: float, width: float, height: float, analysis: Analysis) -> None:
    window = f"MNI space, patient's right on the left; black to white is SUVR 0 to {white_level(analysis):.1f}"
    _heading(sheet, x, top, width, "Axial slices", window)
    _draw_cells(sheet, x, top + _HEADING, width, height + _AXIAL_CAPTION, len(AXIAL_LEVELS_MM))
    for number, level in enumerate(AXIAL_LEVELS_MM):
        picture = axial_picture(analysis, level, 327)
        centre = x + (number + 0.5) * width / len(AXIAL_LEVELS_MM)
        sheet.picture(centre - height * picture.width / picture.height / 2, top + _HEADING + 2, height, picture)
        sheet.text(centre, top + _HEADING + height + 3, f"z = {level:g} mm", 6.5, _CAPTION, align="centre")


def _draw_slabs(sheet: Sheet, x: float, top: float, width: float, height: float, analysis: Analysis) -> None:
    network = scored(analysis.result.network)
    _heading(sheet, x, top, width, f"{network.plane.capitalize()} slabs", "middle slice and each slice's vote")
    top += _HEADING
    _draw_cells(sheet, x, top, width, height + _SLAB_CAPTION, len(network.slabs))
    cell = width / len(network.slabs)
    for number, slab in enumerate(network.slabs):
        picture, centre, side = slab_picture(analysis, slab, 273), x + (number + 0.5) * cell, min(height, cell)
        sheet.picture(centre - side * picture.width / picture.height / 2, top + 2, side, picture)
        _draw_votes(sheet, centre, top + height + 5.5, min(cell - 6, 88), slab)


def _draw_votes(sheet: Sheet, centre: float, top: float, width: float, slab: SlabVote) -> None:
    sheet.text(centre, top, next(wrap(f"{slab.name}: grade {slab.grade}", width, 6.5)), 6.5, _CAPTION, align="centre")
    step = width / len(slab.slices)
    for number, vote in enumerate(slab.slices):
        sheet.chip(
            centre - width / 2 + number * step, top + 9, step - 0.6, 8.5, str(vote.grade), SCORE_COLOURS[vote.grade]
        )


def _draw_registration(sheet: Sheet, x: float, top: float, width: float, height: float, analysis: Analysis) -> None:
    quality = scored(analysis.result.registration)
    _heading(sheet, x, top, width, "Registration", f"correlation with the template {quality.fit:.2f}")
    top += _HEADING
    sheet.box(x, top, width, height + _SLAB_CAPTION, _BLACK)
    picture = registration_picture(analysis, 273)
    sheet.picture(x + (width - height * picture.width / picture.height) / 2, top + 2, height, picture)
    widths = [text_width(name, 6.5) + 24 for name in OUTLINE_COLOURS]
    left = x + (width - sum(widths) + 12) / 2
    for (name, colour), entry_width in zip(OUTLINE_COLOURS.items(), widths, strict=True):
        sheet.rule(left, top + height + 14.5, 9, colour, 1.2)
        sheet.text(left + 12, top + height + 12, name, 6.5, _CAPTION)
        left += entry_width
