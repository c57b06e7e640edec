import nibabel
import numpy as np
import openpyxl
import pytest

from bapl.errors import BaplError
from bapl_train.cohort import read_labels


def with_scans(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        nibabel.Nifti1Image(np.ones((2, 2, 2), np.float32), np.eye(4)).to_filename(folder / name)
    return folder


def table_in(folder, text):
    (folder / "labels.csv").write_text(text, encoding="utf-8")
    return folder / "labels.csv"


def test_a_table_is_read_as_people_save_it(tmp_path):
    with_scans(tmp_path, "scans/a.nii", "scans/환자 b.nii")
    text = "\ufeffReads of May\n\nPatient;Note;FILE;BAPL;Tracer\n"
    text += "P1;x;scans\\a.nii;BAPL 2;\n;;;;\nP2;;scans/환자 b.nii;3;Amyvid\n"
    assert [
        (one.path, one.grade, one.subject, one.tracer, one.place) for one in read_labels(table_in(tmp_path, text))
    ] == [
        (tmp_path / "scans/a.nii", 2, "P1", None, "row 4"),
        (tmp_path / "scans/환자 b.nii", 3, "P2", "fbp", "row 6"),
    ]


def test_a_workbook_is_read_with_its_series(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (("path", "label", "series"), ("a.nii", 1, "1.2.3"), ("a.nii", 3, "1.2.4")):
        workbook.active.append(row)
    workbook.save(with_scans(tmp_path, "a.nii") / "labels.xlsx")
    assert [(one.grade, one.series) for one in read_labels(tmp_path / "labels.xlsx")] == [(1, "1.2.3"), (3, "1.2.4")]


def test_every_problem_is_listed_by_row_at_once(tmp_path):
    text = "path,grade,tracer\na.nii,1,\ngone.nii,4,\nb.nii,,fdg\n./a.nii,3,\n"
    with pytest.raises(BaplError) as error:
        read_labels(table_in(with_scans(tmp_path, "a.nii", "b.nii"), text))
    lines = str(error.value).splitlines()[1:]
    expected = [(3, "grade '4'"), (3, "gone.nii"), (4, "grade is missing"), (4, "fdg"), (5, "same scan as row 2")]
    assert len(lines) == len(expected)
    for number, cause in expected:
        assert any(f"row {number}:" in line and cause in line for line in lines)


def test_spellings_of_one_subject_are_one_subject(tmp_path):
    names = ["a.nii", "b.nii", "c.nii", "d.nii", "sub-7_ses-1.nii", "sub-7/later.nii", "sub-7.nii", "f.nii"]
    cells = ["P 01", "p01", "0042", "42", "", "", "", ""]
    text = "path,grade,subject\n" + "".join(f"{name},1,{cell}\n" for name, cell in zip(names, cells, strict=True))
    subjects = [one.subject for one in read_labels(table_in(with_scans(tmp_path, *names), text))]
    assert subjects == ["P 01", "P 01", "0042", "0042", "sub-7", "sub-7", "sub-7", "f.nii"]


def test_folders_named_by_grade_are_labels(tmp_path):
    with_scans(tmp_path, "BAPL1/1.nii", "BAPL1/kim/2020.nii", "bapl 2/1.nii", "3/kim/2024.nii", "notes/x.nii")
    assert {one.name: (one.grade, one.subject) for one in read_labels(tmp_path)} == {
        "BAPL1/1.nii": (1, "BAPL1/1.nii"),
        "BAPL1/kim/2020.nii": (1, "kim"),
        "bapl 2/1.nii": (2, "bapl 2/1.nii"),
        "3/kim/2024.nii": (3, "kim"),
    }


def test_folders_counted_from_zero_are_not_taken_for_grades(tmp_path):
    with pytest.raises(BaplError, match="0: this folder's name is not the grade 1, 2 or 3"):
        read_labels(with_scans(tmp_path, "0/a.nii", "1/b.nii", "2/c.nii"))


def test_labels_that_hold_nothing_say_why(tmp_path):
    table = table_in(tmp_path, "path,grade\n")
    for path, cause in ((table, "lists no scans"), (tmp_path, "give .*labels.csv"), (tmp_path / "x", "no table")):
        with pytest.raises(BaplError, match=cause):
            read_labels(path)
