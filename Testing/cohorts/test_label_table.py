from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from bapl.errors import BaplError
from bapl.tables import GRADE, PATH, SUBJECT, TRACER, read_table, set_label


def labels(path):
    return [tuple(row.cells.values()) for row in read_table(path, [PATH, GRADE, SUBJECT, TRACER]).rows]


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_a_scan_graded_twice_keeps_one_row(tmp_path, name):
    table = tmp_path / name
    assert set_label(table, tmp_path / "a" / "pet.nii", 1, subject="=김", tracer="FBB") == 2
    assert set_label(table, tmp_path / "b" / "pet.nii", 2) == 3
    assert set_label(table, tmp_path / "a" / "pet.nii", 3) == 2
    assert labels(table) == [("a/pet.nii", "3", "=김", "fbb"), ("b/pet.nii", "2", "", "")]


def test_the_rest_of_a_csv_file_keeps_its_bytes(tmp_path):
    table = tmp_path / "labels.csv"
    before = '\ufeffMay\r\n\r\nFile;BAPL;Note\r\n"x.nii"; BAPL 1;"a\nb"\r\nsub\\y.nii;1;keep\r\nz.nii;3'
    table.write_bytes(before.encode())
    set_label(table, tmp_path / "sub" / "y.nii", 2)
    set_label(table, tmp_path / "new.nii", 1, reader="JK")
    after = before.replace("1;keep", "2;keep").replace("Note", "Note;reader") + "\r\nnew.nii;1;;JK\r\n"
    assert table.read_bytes().decode() == after


def test_a_workbook_keeps_its_other_sheets_and_formats(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["path", "grade"])
    workbook.active["A1"].font = openpyxl.styles.Font(bold=True)
    workbook.create_sheet("Notes").append(["keep"])
    workbook.save(tmp_path / "labels.xlsx")
    set_label(tmp_path / "labels.xlsx", tmp_path / "a.nii", 2)
    saved = openpyxl.load_workbook(tmp_path / "labels.xlsx")
    assert (saved["Notes"]["A1"].value, saved.active["A1"].font.bold, saved.active["B2"].value) == ("keep", True, 2)


def test_a_workbook_that_saving_would_damage_is_left_alone(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["path", "grade", "=1+1"])
    workbook.save(table := tmp_path / "labels.xlsx")
    before = table.read_bytes()
    with pytest.raises(BaplError, match="formulas"):
        set_label(table, tmp_path / "a.nii", 2)
    assert table.read_bytes() == before


def test_another_kind_of_file_is_left_alone(tmp_path):
    (table := tmp_path / "budget.csv").write_text("item,cost\n")
    with pytest.raises(BaplError, match="no column headed"):
        set_label(table, tmp_path / "a.nii", 2)
    assert table.read_text() == "item,cost\n"


def test_readers_who_save_at_once_lose_no_row(tmp_path):
    with ThreadPoolExecutor(4) as readers:
        list(readers.map(lambda number: set_label(tmp_path / "labels.csv", tmp_path / f"{number}.nii", 1), range(8)))
    assert len(labels(tmp_path / "labels.csv")) == 8


def test_a_default_subject_never_replaces_a_typed_one(tmp_path):
    table = tmp_path / "labels.csv"
    set_label(table, tmp_path / "a.nii", 1, subject="typed", default_subject="made up")
    for scan in ("a.nii", "b.nii"):
        set_label(table, tmp_path / scan, 2, default_subject="made up")
    assert [row["subject"] for row in read_table(table, [PATH, SUBJECT]).rows] == ["typed", "made up"]
