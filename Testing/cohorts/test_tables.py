import csv
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bapl.errors import BaplError
from bapl.tables import GRADE, PATH, SERIES, SUBJECT, parse_grade, parse_number, parse_tracer, read_table, write_csv

COLUMNS = [PATH, GRADE, SUBJECT]


def table_of(folder, text, columns=COLUMNS):
    path = folder / "labels.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(path, columns)


def contents(table):
    return [(row.number, row["path"], row["grade"], row["subject"]) for row in table.rows]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("path,grade,subject\na.nii,1,김\nb.nii,2,Zoë\n", (2, 3)),
        ("\ufeffFile;BAPL;Patient ID\r\na.nii;1;김\r\nb.nii;2;Zoë", (2, 3)),
        ("sep=;\npath;grade;subject\na.nii;1;김\nb.nii;2;Zoë\n", (3, 4)),
        ("FILE_PATH\tLabel\tID\ra.nii\t1\t김\rb.nii\t2\tZoë\r", (2, 3)),
        ("Scans, graded in May\n\n,path,BAPL (1-3),subject\n,a.nii,1,김\n,,,\n\n,b.nii,2,Zoë\n,,,\n", (4, 7)),
        ('note, path , grade, subject\n"two\nlines", a.nii ,1 ,김\nx, "b.nii" ,\u00a02,Zoë\n', (2, 3)),
        ("id,subject,file name,path,grade\n1,김,x,a.nii,1\n2,Zoë,y,b.nii,2\n", (2, 3)),
        ("```csv\npath,grade,subject\n-,-,\na.nii,1,김\nb.nii,2,Zoë\nTotal,3,\n```\n", (4, 5)),
        ("path,grade,subject\na.nii,1,김\npath,grade,subject\nb.nii,2,Zoë\n", (2, 4)),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, numbers):
    assert contents(table_of(tmp_path, text)) == [(numbers[0], "a.nii", "1", "김"), (numbers[1], "b.nii", "2", "Zoë")]


def test_a_title_that_is_also_a_heading_is_not_the_header(tmp_path):
    assert [row["path"] for row in table_of(tmp_path, "PET\nfile\na.nii\n", [PATH]).rows] == ["a.nii"]


def test_a_scan_named_total_is_no_summary_row(tmp_path):
    (tmp_path / "Total").mkdir()
    assert [row["path"] for row in table_of(tmp_path, "path\nTotal\n", [PATH]).rows] == ["Total"]


def test_a_series_is_a_whole_number_or_a_uid(tmp_path):
    table = table_of(tmp_path, "path,series\na,2.0\nb,\uff12\nc,1.2.840.10\n", [PATH, SERIES])
    assert [row["series"] for row in table.rows] == ["2", "2", "1.2.840.10"]


def test_a_workbook_gives_its_own_row_numbers_and_fills_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this cohort"])
    sheet = workbook.create_sheet("Reads")
    for row in (["Reads"], [], [None, "Patient", "File", "BAPL"], [None, 17, "a.nii", 1.0], [None, None, "b.nii", 2]):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    sheet["XFD1048576"].number_format = "0.0"
    workbook.save(tmp_path / "labels.XLSX")
    assert contents(read_table(tmp_path / "labels.XLSX", COLUMNS)) == [(4, "a.nii", "1", "17"), (5, "b.nii", "2", "17")]


def test_two_sheets_that_could_be_the_table_are_named(tmp_path):
    workbook = openpyxl.Workbook()
    for title in ("Reader A", "Reader B"):
        workbook.create_sheet(title).append(["path", "grade"])
    workbook.save(tmp_path / "labels.xlsx")
    with pytest.raises(BaplError, match="'Reader A' and 'Reader B'"):
        read_table(tmp_path / "labels.xlsx", COLUMNS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column headed 'path' and 'grade'"),
        ("path,age\na.nii,70\n", "no column headed 'grade'"),
        ("path,BAPL (Kim),BAPL (Lee)\na.nii,1,2\n", r"both 'BAPL \(Kim\)' and 'BAPL \(Lee\)'"),
        ('path,grade,note\na.nii,1,"open\nb.nii,2,\n', "row 2 has a stray quotation mark"),
        ("path,grade\na,b.nii,1\n", "row 2: more cells than headings"),
        ("path,grade\n환자.nii,1\n".encode("cp949"), "Save it as CSV UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(BaplError, match=message):
        table_of(tmp_path, text)


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "damaged"), ("a.xls", "Save it as xlsx")])
def test_an_unreadable_workbook_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text("path,grade\n")
    with pytest.raises(BaplError, match=message):
        read_table(tmp_path / name, COLUMNS)


def test_every_problem_is_listed_by_row(tmp_path):
    (tmp_path / "a.nii").touch()
    table = table_of(tmp_path, "Title\npath,grade\na.nii,4\n\ngone.nii,1\n,2\na.nii,3\n")
    with pytest.raises(BaplError) as raised:
        table.parse(lambda row: (table.existing_path(row["path"]), parse_grade(row["grade"])))
    assert str(raised.value).splitlines()[1:] == [
        "  row 3: the grade '4' is not 1, 2 or 3",
        "  row 5: there is no file or folder 'gone.nii'",
        "  row 6: the path is missing",
    ]


def test_paths_start_at_the_table_however_they_were_typed(tmp_path):
    scan = tmp_path / "scans" / "환자.nii"
    scan.parent.mkdir()
    scan.touch()
    table = table_of(tmp_path, "path,grade\n")
    for text in (
        "scans\\환자.nii",
        f'"{scan}"',
        "./x/../scans/환자.nii",
        unicodedata.normalize("NFD", "scans/환자.nii"),
    ):
        assert table.existing_path(text).samefile(scan)


def test_values_are_read_as_people_write_them():
    assert {parse_grade(text) for text in ("2", "2.0", "2,0", "BAPL2", "bapl 2", "BAPL-2", "\uff12")} == {2}
    assert {parse_tracer(text) for text in ("FBB", "[18F]Florbetaben", "¹⁸F-FBB", "Neuraceq")} == {"fbb"}
    assert [parse_number(text, "x") for text in ("1,5", "\u22120.25", "1E+02")] == [1.5, -0.25, 100]


@pytest.mark.parametrize("text", ["", "0", "-2", "2.5", "12", "1,000", "2-3", "positive"])
def test_no_grade_is_guessed(text):
    with pytest.raises(BaplError, match="grade"):
        parse_grade(text)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(alphabet="=+-@'\";,\t\r\n a1#김", min_size=1).filter(lambda text: text == text.strip()))
def test_written_text_is_never_a_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, ["grade", "path"], [[-1.5, text]])
    assert [(row["grade"], row["path"]) for row in read_table(path, COLUMNS).rows] == [("-1.5", text)]
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, (_, cell) = csv.reader(file)
    assert not any(piece.lstrip(' "').startswith(tuple("=+-@")) for piece in cell.split(";"))
