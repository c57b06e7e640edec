import subprocess
import unicodedata
from dataclasses import replace

import numpy as np
import pypdf
import pytest
from PIL import Image

from bapl.export.report import UNPRINTABLE_NOTE, write_report
from bapl.export.report_notes import CUT_MARK
from bapl.export.sheet import PAGE_HEIGHT, PAGE_WIDTH
from bapl.scan import Patient
from support.analyses import OWN_READ, with_result, with_scan

LONG_REASONS = tuple(f"Reason {n}: " + "the frames moved by several millimetres, " * 4 + "so look." for n in range(7))


@pytest.fixture
def page_of(tmp_path):
    def write(analysis):
        write_report(analysis, tmp_path / "report.pdf")
        (page,) = pypdf.PdfReader(tmp_path / "report.pdf").pages
        return page

    return write


def words(page):
    return " ".join(page.extract_text().split())


def test_the_report_states_the_result_and_both_reads(analysis, page_of):
    text = words(page_of(analysis))
    for expected in (
        "BAPL 3 Amyloid positive",
        "Status: Needs review",
        "Physician: BAPL 2",
        "Centiloid is intermediate (22).",
        "Centiloid 22 intermediate, uncalibrated; SUVR 1.15",
        "Trained on simulated scans only.",
        "BAPL 2, amyloid positive: differs from the model.",
        'a|b:c \\n "quoted" 100% <b>&amp;</b> := 양측 섭취 증가, déjà vu',
        "Read by José Müller, blinded",
        "Hong Gildong / 홍 길동",
        "ID-7741",
        "1948-03-02",
        "296 MBq",
        "91 min",
        "Signature",
        analysis.result.notice,
    ):
        assert expected in text
    assert UNPRINTABLE_NOTE not in text


def test_each_sides_numbers_stand_under_its_heading(analysis, page_of):
    rows = [line.split() for line in page_of(analysis).extract_text(extraction_mode="layout").splitlines()]
    assert ["Regional", "measurement", "Right", "Left"] in rows
    assert ["Frontal", "0.91", "2%", "1", "1.71", "94%", "3", "2"] in rows


def test_another_tracer_is_given_no_bapl(analysis, page_of):
    text = words(page_of(with_result(analysis, bapl=None, tracer="pib")))
    assert "Grade 3 Amyloid positive Model's grade; BAPL is for florbetaben only" in text
    assert not any(f"BAPL {grade}" in text for grade in (1, 2, 3))


@pytest.mark.parametrize(("centiloid", "shown"), [(9.6, "9.6 negative"), (30.4, "30.4 positive"), (-0.3, "0 negative")])
def test_rounding_never_moves_a_centiloid_across_a_threshold(analysis, page_of, centiloid, shown):
    assert f"Centiloid {shown}" in words(page_of(with_result(analysis, centiloid=centiloid)))


def test_every_font_is_embedded(analysis, page_of):
    fonts = page_of(analysis)["/Resources"]["/Font"].values()
    assert fonts
    assert all("/FontFile2" in font.get_object()["/FontDescriptor"] for font in fonts)


@pytest.mark.parametrize("name", ["홍길동", "Łukasz Çelik-Nuñez", "Nguyễn Thị Hương", "Иванова Ольга"])
def test_names_print_even_when_stored_in_pieces(analysis, page_of, name):
    assert name in words(page_of(with_scan(analysis, patient=Patient(unicodedata.normalize("NFD", name)))))


def test_a_script_that_the_font_lacks_is_spelt_out_and_explained(analysis, page_of):
    text = words(page_of(with_scan(analysis, patient=Patient("Wang^Li=王^丽"))))
    assert "Wang Li / [U+738B] [U+4E3D]" in text
    assert UNPRINTABLE_NOTE in text


def test_many_reasons_and_a_long_comment_fit_whole(analysis, page_of):
    comment = " ".join(f"word{n}" for n in range(150))
    text = words(
        page_of(with_result(analysis, reasons=LONG_REASONS, physician_read=replace(OWN_READ, comment=comment)))
    )
    assert all(part in text for part in (*LONG_REASONS, comment))
    assert CUT_MARK not in text


@pytest.mark.parametrize("comment", ["섭취" * 20_000, "line\n" * 500], ids=["one word", "many lines"])
def test_text_beyond_any_page_is_cut_with_a_mark_and_nothing_else_is_lost(analysis, page_of, comment):
    text = words(
        page_of(with_result(analysis, reasons=LONG_REASONS, physician_read=replace(OWN_READ, comment=comment)))
    )
    assert text.count(CUT_MARK) == 1
    assert all(part in text for part in (*LONG_REASONS, "BAPL 2, amyloid positive", "José Müller"))


def test_the_fullest_page_keeps_its_margins_and_the_room_to_sign(analysis, tmp_path, program):
    full = with_result(analysis, reasons=LONG_REASONS * 5, physician_read=replace(OWN_READ, comment="W" * 9000))
    write_report(with_scan(full, patient=Patient("W" * 300, "9" * 300)), tmp_path / "full.pdf")
    command = [program("pdftoppm", "Debian's poppler-utils"), "-r", "72", "-gray", "-singlefile", "full.pdf", "full"]
    subprocess.run(command, cwd=tmp_path, check=True)
    inked = np.array(Image.open(tmp_path / "full.pgm")) < 250
    rows, columns = (np.flatnonzero(inked.any(axis=axis)) for axis in (1, 0))
    assert 38 <= columns[0] < columns[-1] <= PAGE_WIDTH - 38
    assert 24 <= rows[0] < rows[-1] <= PAGE_HEIGHT - 24
    assert not inked[round(PAGE_HEIGHT) - 71 : round(PAGE_HEIGHT) - 54].any()
