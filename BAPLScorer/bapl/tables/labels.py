"""Puts one physician's grade into a label table, and leaves the rest of the table as it was."""

import csv
import io
import re
import shutil
import zipfile
from pathlib import Path

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.tables.columns import GRADE, PATH, SERIES, SUBJECT, TRACER, Column, parse_grade, parse_tracer
from bapl.tables.sheets import WORKBOOK_SUFFIXES, as_text, line_ending, open_workbook, read_text, records, write_csv
from bapl.tables.table import Table, read_table

Edits = dict[int, dict[int, str | int]]
"""New values by row number and column index."""

_FIRST_HEADER = ("path", "grade", "subject", "tracer")
_LOCK_WAIT_SECONDS = 5
_PARTS_THAT_SAVING_LOSES = re.compile(r"xl/(drawings/drawing|media/|pivot|threadedComments/|vbaProject|embeddings/)")


def set_label(
    table: str | Path,
    scan: str | Path,
    grade: int,
    *,
    subject: str = "",
    default_subject: str = "",
    tracer: str = "",
    series: str = "",
    **other: str,
) -> int:
    """Update the scan's row or add one, creating the table if need be, and return the row's number.

    `other` fills further columns, such as `reader="JK"`. An empty value leaves its cell as it is.
    `default_subject` is used only if neither `subject` nor the table names one.
    """
    from filelock import FileLock, Timeout

    path, scan = Path(table).resolve(), Path(scan).resolve()
    values: dict[str, str | int] = {
        "grade": parse_grade(str(grade)),
        "subject": subject,
        "tracer": parse_tracer(tracer) or "",
        "series": series,
        **other,
    }
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_WAIT_SECONDS):
            if not path.exists() or not path.stat().st_size:
                _create(path)
            columns = [PATH, GRADE, SUBJECT, TRACER, SERIES, *map(Column, other)]
            return _update(read_table(path, columns), scan, values, default_subject)
    except (PermissionError, Timeout) as error:
        raise BaplError(f"{path.name} cannot be changed. If another program has it open, close it there.") from error


def _create(path: Path) -> None:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        import openpyxl

        workbook = openpyxl.Workbook()
        workbook.active.append(_FIRST_HEADER)
        with written_whole(path) as partial:
            workbook.save(partial)
    else:
        write_csv(path, _FIRST_HEADER, [])


def _update(table: Table, scan: Path, values: dict[str, str | int], default_subject: str) -> int:
    rows = [
        row
        for row in table.rows
        if row["path"] and row["series"] == values["series"] and table.resolve(row["path"]).resolve() == scan
    ]
    if not values["subject"] and not any(row["subject"] for row in rows):
        values = values | {"subject": default_subject}
    if not (numbers := [row.number for row in rows]):
        numbers = [len(table.sheet.rows) + 1]
        folder = table.path.parent
        values = {"path": scan.relative_to(folder).as_posix() if scan.is_relative_to(folder) else str(scan), **values}
    edits: Edits = {number: {} for number in numbers}
    width = max(map(len, table.sheet.rows[table.header_number - 1 :]))
    for name, value in values.items():
        if value:
            if (place := table.places.get(name)) is None:
                place, width = width, width + 1
                edits.setdefault(table.header_number, {})[place] = name
            for number in numbers:
                edits[number][place] = value
    with written_whole(table.path) as partial:
        if table.sheet.delimiter:
            partial.write_bytes(_edited_text(table, edits, width).encode("utf-8"))
        else:
            _save_edited_workbook(table, edits, partial)
        shutil.copymode(table.path, partial)
    return numbers[0]


def _edited_text(table: Table, edits: Edits, width: int) -> str:
    text = read_text(table.path)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text, ending = text.removeprefix(mark), line_ending(text)
    lines = []
    for number, (cells, line) in enumerate([*records(text, table.sheet.delimiter), ([], "")], start=1):
        if number in edits:
            cells += [""] * (width - len(cells))
            for place, value in edits[number].items():
                cells[place] = as_text(value)
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=table.sheet.delimiter).writerow(cells)
            line = buffer.getvalue().removesuffix("\r\n") + ending
        lines.append(line)
    return mark + "".join(lines)


def _save_edited_workbook(table: Table, edits: Edits, target: Path) -> None:
    with zipfile.ZipFile(table.path) as archive:
        parts = archive.namelist()
        sheets = (archive.read(part) for part in parts if part.startswith("xl/worksheets/"))
        has_formulas = any(re.search(rb"<(\w+:)?f[ >/]", sheet) for sheet in sheets)
    if has_formulas or any(map(_PARTS_THAT_SAVING_LOSES.match, parts)):
        raise BaplError(
            f"{table.path.name} has formulas, charts, pictures or macros that saving it here could damage. "
            "Keep the labels in a plain workbook or a CSV file."
        )
    workbook = open_workbook(table.path, data_only=False)
    for number, cells in edits.items():
        for place, value in cells.items():
            cell = workbook[table.sheet.title].cell(number, place + 1, value)
            if isinstance(value, str):
                cell.data_type = "s"  # not a formula, whatever it starts with
    workbook.save(target)
