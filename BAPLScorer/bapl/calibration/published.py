"""The published Centiloid of each subject, from one of GAAIN's workbooks or from a plain table."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bapl.errors import BaplError
from bapl.tables import PATH, SUBJECT, Column, Row, parse_number, read_table
from bapl.tables.sheets import WORKBOOK_SUFFIXES, Sheet, read_sheets
from bapl.tracers import TRACERS

CENTILOID = Column(
    "centiloid",
    ("centiloids", "cl", "published centiloid", "reference centiloid", "standard centiloid", "cl wc", "wc cl"),
    required=True,
)
CENTILOID_RANGE = (-100, 400)

# GAAIN's workbooks stack several rows of headings and differ by tracer, so their columns are known by letter:
# the subject, then SUVR and Centiloid against the whole cerebellum. A layout counts only where those two columns
# follow the tracer's standard equation, which tells them from another tracer's or another reference region's.
_GAAIN_COLUMNS = {"fbb": ("ADH",), "fbp": ("ADI",), "fmm": ("CQT",), "nav": ("ADH",), "pib": ("ACG", "ADH", "AEJ")}
_LARGEST_MISFIT = 5.0
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Published:
    subject: str
    centiloid: float
    path: Path | None = None


def read_published(path: Path, tracer: str) -> list[Published]:
    try:
        published = _from_plain_table(path)
    except BaplError as error:
        layouts = [_from_layout(s, letters, tracer) for s in read_sheets(path) for letters in _GAAIN_COLUMNS[tracer]]
        misfit, published = min(layouts, key=lambda layout: layout[0], default=(math.inf, []))
        if misfit > _LARGEST_MISFIT:
            if path.suffix.lower() not in WORKBOOK_SUFFIXES:
                raise
            raise BaplError(f"{error}\nNor is it GAAIN's table for {TRACERS[tracer].name}.") from error
    if not published:
        raise BaplError(f"{path.name} lists no subjects.")
    seen = set()
    for one in published:
        if (key := name_parts(one.subject)) in seen:
            raise BaplError(f"{path.name} lists the subject '{one.subject}' twice.")
        seen.add(key)
    return published


def name_parts(name: str) -> tuple[str, ...]:
    """The runs of letters and of digits, so that `AD 01`, `AD_001` and `ad1` are one subject."""
    return tuple(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", name.casefold()))


def _from_plain_table(path: Path) -> list[Published]:
    table = read_table(path, [replace(SUBJECT, required=True), CENTILOID, replace(PATH, required=False)])

    def parse(row: Row) -> Published:
        if not name_parts(row["subject"]):
            raise BaplError("the subject is missing")
        centiloid = parse_number(row["centiloid"], "Centiloid")
        if not CENTILOID_RANGE[0] <= centiloid <= CENTILOID_RANGE[1]:
            raise BaplError(f"no brain has a Centiloid of {row['centiloid']}")
        return Published(row["subject"], centiloid, table.existing_path(row["path"]) if row["path"] else None)

    return table.parse(parse)


def _from_layout(sheet: Sheet, letters: str, tracer: str) -> tuple[float, list[Published]]:
    """How far nine rows in ten are, at most, from the standard equation; and the rows."""
    published, misfits = [], []
    for cells in sheet.rows:
        with suppress(IndexError, BaplError):  # headings, and the titles of groups
            subject, suvr, centiloid = (cells[ord(letter) - ord("A")] for letter in letters)
            if re.search(r"\d", subject) and not re.search("mean|average|sd", subject, re.IGNORECASE):
                value = parse_number(centiloid, "Centiloid")
                misfits.append(abs(TRACERS[tracer].centiloid(parse_number(suvr, "SUVR")) - value))
                published.append(Published(subject, value))
    if len(published) < _FEWEST_ROWS or sheet.problem:
        return math.inf, []
    return sorted(misfits)[len(misfits) * 9 // 10], published
