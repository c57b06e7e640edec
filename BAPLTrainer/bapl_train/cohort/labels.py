"""Reads which scan has which grade, from a table or from folders named by grade."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bapl.errors import BaplError
from bapl.tables import GRADE, PATH, SERIES, SUBJECT, TABLE_SUFFIXES, TRACER, parse_grade, parse_tracer, read_table
from bapl_train.cohort.scans import LabelledScan, grade_conflict, raise_problems

T = TypeVar("T")

_BIDS_SUBJECT = re.compile(r"(?:^|[/\\])(sub-[^\W_]+)(?=[/\\_.]|$)")


def read_labels(path: str | Path) -> list[LabelledScan]:
    """Raises one BaplError that lists every problem. No image is read."""
    path = Path(path).absolute()
    if not path.exists():
        raise BaplError(f"There is no table or folder '{path}'.")
    labels = _from_folders(path) if path.is_dir() else _from_table(path)
    if not labels:
        raise BaplError(f"{path.name} lists no scans.")
    spellings: dict[str, str] = {}
    return [replace(one, subject=spellings.setdefault(_folded(one.subject), one.subject)) for one in labels]


def _from_table(path: Path) -> list[LabelledScan]:
    table = read_table(path, [PATH, GRADE, SUBJECT, TRACER, SERIES])
    problems: list[tuple[int, str]] = []
    labels: list[LabelledScan] = []
    first_listed: dict[tuple[Path, str | None], LabelledScan] = {}

    def parsed(parse: Callable[[str], T], text: str, number: int) -> T | None:
        try:
            return parse(text)
        except BaplError as error:
            problems.append((number, str(error)))
            return None

    for row in table.rows:
        scan = parsed(table.existing_path, row["path"], row.number)
        grade = parsed(parse_grade, row["grade"], row.number)
        tracer = parsed(parse_tracer, row["tracer"], row.number)
        if scan and grade:
            name, series = row["path"], row["series"] or None
            subject = row["subject"] or _bids_subject(name) or _with_series(name, series)
            labels.append(label := LabelledScan(scan, grade, subject, name, f"row {row.number}", tracer, series))
            if (first := first_listed.setdefault((scan.resolve(), series), label)).grade != grade:
                problems.append((row.number, grade_conflict(first, label)))
    table.reject(problems)
    return labels


def _from_folders(root: Path) -> list[LabelledScan]:
    grades = {folder: _grade_named(folder) for folder in sorted(root.iterdir()) if folder.is_dir()}
    if not any(grades.values()):
        tables = [file.name for file in sorted(root.iterdir()) if file.suffix.lower() in TABLE_SUFFIXES]
        advice = f" To use the table in it, give {root / tables[0]}." if tables else ""
        raise BaplError(f"{root.name} has no folders named by grade, such as BAPL1, BAPL2 and BAPL3.{advice}")
    labels: list[LabelledScan] = []
    problems = []
    for folder, grade in grades.items():
        if grade:
            labels += _in_grade_folder(folder, grade)
        elif re.fullmatch(r"bapl[\W_]*\d.*|\d", folder.name, re.IGNORECASE):
            problems.append(f"{folder.name}: this folder's name is not the grade 1, 2 or 3")
    raise_problems(problems)
    return labels


def _in_grade_folder(folder: Path, grade: int) -> Iterator[LabelledScan]:
    """Scans in one subfolder are one subject, also across grades."""
    from bapl.reading import find_scans

    for found in find_scans(folder):
        name = _with_series(found.path.relative_to(folder.parent).as_posix(), found.series)
        parts = found.path.relative_to(folder).parts
        subfolder = parts[0] if parts and (folder / parts[0]).is_dir() else None
        yield LabelledScan(found.path, grade, _bids_subject(name) or subfolder or name, name, name, None, found.series)


def _grade_named(folder: Path) -> int | None:
    try:
        return parse_grade(folder.name)
    except BaplError:
        return None


def _bids_subject(name: str) -> str | None:
    return labels[-1] if (labels := _BIDS_SUBJECT.findall(name)) else None


def _with_series(name: str, series: str | None) -> str:
    return f"{name} (series {series})" if series else name


def _folded(subject: str) -> str:
    """Spreadsheets drop the zeros in front of a number, and people vary case and spacing."""
    return "".join(subject.casefold().split()).lstrip("0")
