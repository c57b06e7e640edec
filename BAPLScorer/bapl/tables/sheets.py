"""CSV and xlsx files as grids of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bapl.errors import BaplError
from bapl.files import written_whole

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".numbers")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *_UNSUPPORTED_SUFFIXES)
"""What marks an input as a table rather than a scan."""
MAX_BYTES = 50_000_000
_DELIMITERS = ",;\t|"

# A spreadsheet runs a cell that starts like a formula, and in some regions it starts a new cell at any semicolon.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"(?=['\"\s]*[=+\-@])"


@dataclass(frozen=True)
class Sheet:
    rows: list[list[str]]
    """Row n of the spreadsheet is `rows[n - 1]`."""
    title: str = ""
    delimiter: str = ""
    """Empty for a sheet of a workbook."""
    problem: str = ""
    """Why the rows stop before the end of the file."""


def read_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of a workbook, or a text file as split by each of the usual delimiters."""
    if not path.is_file():
        raise BaplError(f"There is no table at {path}.")
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise BaplError(f"{path.name} is in a format that cannot be read. Save it as xlsx or as CSV UTF-8.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sheets = open_workbook(path, data_only=True).worksheets
        return [Sheet(_cells_of(sheet), sheet.title) for sheet in sheets if sheet.sheet_state == "visible"]
    text = read_text(path).removeprefix("\ufeff")
    return [_split(text, delimiter) for delimiter in _DELIMITERS]


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8")
    except UnicodeDecodeError as error:
        raise BaplError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.") from error


def open_workbook(path: Path, *, data_only: bool) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no values
            return openpyxl.load_workbook(path, data_only=data_only, rich_text=not data_only)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise BaplError(f"{path.name} is damaged, has a password or is not an xlsx workbook.") from error


def records(text: str, delimiter: str) -> Iterator[tuple[list[str], str]]:
    """Each row's cells, with its own text, which always ends in a line break."""
    lines = io.StringIO(text, newline="").readlines()
    if lines and not lines[-1].endswith(("\r", "\n")):
        lines[-1] += line_ending(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    for cells in reader:
        own_lines, start = lines[start : reader.line_num], reader.line_num
        if re.search(r"[\r\n]", "".join(cells)):  # an unclosed quotation mark would swallow the rows below it
            next(csv.reader(own_lines, reader.dialect, strict=True))
        yield cells, "".join(own_lines)


def line_ending(text: str) -> str:
    return match[0] if (match := re.search(r"\r\n|\n|\r", text)) else "\r\n"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table whole, for any spreadsheet to open. Give numbers as numbers, and None for an empty cell."""
    with written_whole(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)


def as_text(value: Any) -> Any:
    """Put an apostrophe before whatever a spreadsheet would run as a formula. Reading takes it off again."""
    return re.sub(_CELL_START + _FORMULA, r"\1'", str(value)) if isinstance(value, str | Path) else value


def _split(text: str, delimiter: str) -> Sheet:
    rows: list[list[str]] = []
    try:
        for cells, _ in records(text, delimiter):
            rows.append([_trimmed(re.sub(_CELL_START + "'" + _FORMULA, r"\1", cell)) for cell in cells])
    except csv.Error:
        return Sheet(rows, delimiter=delimiter, problem=f"row {len(rows) + 1} has a stray quotation mark")
    return Sheet(rows, delimiter=delimiter)


def _cells_of(sheet: Any) -> list[list[str]]:
    # Only the cells that exist: one formatted cell in a far corner makes iter_rows() create billions.
    values = {place: cell.value for place, cell in sheet._cells.items() if cell.value is not None}
    rows: list[list[str]] = [[] for _ in range(max((row for row, _ in values), default=0))]
    for merged in sheet.merged_cells.ranges:
        if (value := values.get((merged.min_row, merged.min_col))) is not None:
            below = range(merged.min_row, min(merged.max_row, len(rows)) + 1)
            values.update({(row, merged.min_col): value for row in below})
    for (row, column), value in sorted(values.items()):
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        rows[row - 1] += [""] * (column - 1 - len(rows[row - 1])) + [_trimmed(text)]
    return rows


def _trimmed(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b\u200e\u200f\u202a\u202c").strip()


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise BaplError(f"{path.name} holds more than {MAX_BYTES // 10**6} MB, the limit for a table.")
