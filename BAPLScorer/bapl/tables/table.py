"""Finds the header in a user's table, and the columns under it."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bapl.errors import BaplError
from bapl.tables.columns import Column
from bapl.tables.sheets import Sheet, read_sheets

HEADER_WITHIN_ROWS = 50
_SUMMARY = re.compile(r"(grand total|total|sum|count|mean|average|합계|평균):?", re.IGNORECASE)
T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    number: int
    """As the spreadsheet shows it."""
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """The cell's text without surrounding spaces; empty if the table lacks the column."""
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    path: Path
    rows: tuple[Row, ...]
    """The rows under the header that have a letter or digit in a column that was asked for."""
    places: dict[str, int]
    """The index of each column that was found."""
    header_number: int
    sheet: Sheet

    def resolve(self, text: str) -> Path:
        """A cell as an absolute path. A relative one starts at the table's folder, with either kind of slash."""
        text = text.strip('"')  # Explorer's "Copy as path" adds them
        forward = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111, as Path's raises on "~scan.nii"
        spellings = (text, forward, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD")))
        paths = [Path(os.path.abspath(self.path.parent / spelling)) for spelling in spellings]  # noqa: PTH100
        return next(filter(os.path.exists, paths), paths[1])

    def existing_path(self, text: str) -> Path:
        if not text.strip('"'):
            raise BaplError("the path is missing")
        if not os.path.exists(path := self.resolve(text)):  # noqa: PTH110, as Path's raises on too long a name
            raise BaplError(f"there is no file or folder '{text}'")
        return path

    def parse(self, parse_row: Callable[[Row], T]) -> list[T]:
        """Apply `parse_row` to every row. If it raises BaplError for any, raise one that lists them all."""
        parsed, problems = [], []
        for row in self.rows:
            try:
                parsed.append(parse_row(row))
            except BaplError as error:
                problems.append((row.number, str(error)))
        self.reject(problems)
        return parsed

    def reject(self, problems: Sequence[tuple[int, str]]) -> None:
        """Raise one BaplError for these pairs of row number and cause, if there are any."""
        if problems:
            lines = [f"  row {number}: {cause}" for number, cause in sorted(problems)]
            raise BaplError("\n".join([f"{self.path.name} cannot be used as it is:", *lines]))


def read_table(path: str | Path, columns: Sequence[Column]) -> Table:
    """Read the given columns of a CSV or xlsx file, and ignore any others."""
    path = Path(path).absolute()
    sheet, index = _find_header(path, read_sheets(path), columns)
    header, body = sheet.rows[index], sheet.rows[index + 1 :]
    places = {}
    for column in columns:
        if (place := _find_column(path, column, header, body)) is not None:
            places[column.name] = place
    rows, overlong = [], []
    for number, cells in enumerate(body, start=index + 2):
        row = Row(number, {c.name: c.tidy(_cell(cells, places[c.name])) for c in columns if c.name in places})
        if cells != header and _holds_data(row, cells, path.parent):
            rows.append(row)
            if sheet.delimiter and any(cells[len(header) :]):
                overlong.append((number, f"more cells than headings; put text with {sheet.delimiter!r} in quotes"))
    table = Table(path, tuple(rows), places, index + 1, sheet)
    table.reject(overlong)
    return table


def _find_header(path: Path, sheets: list[Sheet], columns: Sequence[Column]) -> tuple[Sheet, int]:
    """The row that names the most columns, which a title above it does not."""
    candidates = []
    for sheet in sheets:
        fits = [_fit(cells, columns) for cells in sheet.rows[:HEADER_WITHIN_ROWS]]
        if fits:
            candidates.append((max(fits), sheet, fits.index(max(fits))))
    usable = [candidate for candidate in candidates if candidate[0][0]]
    if not usable:
        if problem := next((sheet.problem for sheet in sheets if all(one.problem for one in sheets)), ""):
            raise BaplError(f"In {path.name}, {problem}.")
        _, sheet, index = max(candidates, key=lambda candidate: candidate[0], default=(None, Sheet([[]]), 0))
        missing = [c for c in columns if c.required and not any(map(c.match, sheet.rows[index]))]
        wanted = " and ".join(f"'{column.name}'" for column in missing)
        raise BaplError(f"{path.name} has no column headed {wanted}. Name the columns in a row above the data.")
    _, sheet, index = max(usable, key=lambda candidate: (candidate[0], len(candidate[1].rows[candidate[2]])))
    if not sheet.delimiter and len(usable) > 1:
        titles = " and ".join(f"'{other.title}'" for _, other, _ in usable)
        raise BaplError(f"In {path.name}, the sheets {titles} could each be the table. Hide all but one.")
    if sheet.problem:
        raise BaplError(f"In {path.name}, {sheet.problem}.")
    return sheet, index


def _fit(cells: list[str], columns: Sequence[Column]) -> tuple[bool, int, int]:
    ranks = [max(map(column.match, filter(None, cells)), default=0) for column in columns]
    complete = all(rank for rank, column in zip(ranks, columns, strict=True) if column.required)
    return complete and any(ranks), sum(map(bool, ranks)), sum(ranks)


def _find_column(path: Path, column: Column, header: list[str], body: list[list[str]]) -> int | None:
    ranks = [column.match(heading) for heading in header]
    first, *rivals = [place for place, rank in enumerate(ranks) if rank == max(ranks)]
    if not ranks[first]:
        return None
    for rival in rivals:
        if any(_cell(cells, rival) != _cell(cells, first) for cells in body):
            raise BaplError(
                f"In {path.name}, both '{header[first]}' and '{header[rival]}' could be the {column.name}. "
                f"Head only the right one '{column.name}'."
            )
    return first


def _holds_data(row: Row, cells: list[str], folder: Path) -> bool:
    """Not an empty row, a rule, a comment or a total, unless that is the name of a scan."""
    if not re.search(r"\w", "".join(row.cells.values())):
        return False
    first = next(filter(None, cells))
    if row["path"] and os.path.exists(folder / row["path"]):  # noqa: PTH110
        return True
    is_summary = _SUMMARY.fullmatch(first) and row["path"] in ("", first)
    return not (is_summary or cells[0].startswith("# "))


def _cell(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""
