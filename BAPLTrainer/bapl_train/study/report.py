"""A study's results beside the paper's, for the terminal, as HTML and as CSV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bapl.tables import write_csv
from bapl_train.evaluation.evaluation import format_p
from bapl_train.evaluation.report import write_page
from bapl_train.study.outcomes import FOLD_MEASURES, majority_vote
from bapl_train.study.paper import Contrast, Row, Table
from bapl_train.study.results import Results

REPORT_FILE = "study.html"
SHEET_FILES = _TABLES, _TESTS, _FOLDS, _VOTES = "tables.csv", "tests.csv", "folds.csv", "votes.csv"
READING_NOTE = (
    "Figures are percentages, with the standard deviation over folds. The paper's come from other patients and "
    "readers: compare the differences between rows, not the levels. The t-tests pair the folds, which share "
    "training scans, and are not corrected for their number, so p is on the low side."
)
_ARM_COLUMNS = ("backbone", "lambda", "augmentation", "plane")


class Cell(NamedTuple):
    here: str
    paper: str = ""


class Grid(NamedTuple):
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]


def study_text(results: Results) -> str:
    lines = [results.description(), READING_NOTE, "The paper's figures are in square brackets."]
    for table in results.tables:
        lines += ["", f"Table {table.number}. {table.title}"]
        for grid in _grids(results, table):
            cells = [
                [title, *(cell.here + (f" [{cell.paper}]" if cell.paper else "") for cell in row)]
                for title, row in grid.rows
            ]
            widths = [max(map(len, column)) for column in zip(grid.headings, *cells, strict=True)]
            lines += ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in (grid.headings, *cells)]
    return "\n".join([*lines, *(f"\nWarning: {warning}" for warning in results.warnings())])


def write_study(folder: Path, results: Results) -> None:
    tables = [(table, _grids(results, table)) for table in results.tables]
    write_page(folder / REPORT_FILE, "study/study.html", results=results, tables=tables, note=READING_NOTE)
    write_csv(folder / _TABLES, ("table", "row", "measure", "percent", "sd", "paper"), _figure_rows(results))
    write_csv(
        folder / _TESTS,
        ("table", "comparison", "measure", "difference", "low", "high", "p", "paper_p"),
        _test_rows(results),
    )
    finished = [(run, outcome) for run in results.runs if (outcome := run.outcome())]
    write_csv(
        folder / _FOLDS,
        (*_ARM_COLUMNS, "fold", "scans", *FOLD_MEASURES),
        (
            (*vars(run.arm).values(), run.fold, len(fold.labels), *(_rounded(fold.percent(m)) for m in FOLD_MEASURES))
            for run, fold in finished
        ),
    )
    write_csv(
        folder / _VOTES,
        (*_ARM_COLUMNS, "fold", "scan", "subject", "label", "vote", "tied"),
        (
            (*vars(run.arm).values(), run.fold, scan.name, scan.subject, scan.grade, int(vote), int(tied))
            for run, fold in finished
            for scan, vote, tied in zip(run.split.test, *majority_vote(fold.probabilities), strict=True)
        ),
    )


def _grids(results: Results, table: Table) -> list[Grid]:
    figures = [(row.title, [_figure_cell(results, row, one) for one in table.measures]) for row in table.rows]
    tests = [(contrast.title, _test_cells(results, contrast)) for contrast in table.contrasts]
    grids = (
        Grid(["", *table.measures], figures),
        Grid(["Paired t-test", "Of", "Difference (95 % interval)", "p"], tests),
    )
    return [grid for grid in grids if grid.rows]


def _figure_cell(results: Results, row: Row, measure: str) -> Cell:
    if measure not in row.paper:
        return Cell("")
    figure, paper = results.figure(row, measure), row.paper[measure]
    here = "-" if figure.percent is None else f"{figure.percent:.1f}"
    spread = "" if figure.deviation is None else f" (sd {figure.deviation:.1f})"
    return Cell(here + spread, "" if paper is None else f"{paper:.2f}")


def _test_cells(results: Results, contrast: Contrast) -> list[Cell]:
    difference, p = "-", "-"
    if test := results.test(contrast):
        interval = "in every fold" if test.p is None else f"({test.low:+.1f} to {test.high:+.1f})"
        difference = f"{test.difference:+.1f} {interval}"
        p = "undefined" if test.p is None else format_p(test.p).removeprefix("= ")
    paper = "" if contrast.paper_p is None else f"{contrast.paper_p:f}".rstrip("0")
    return [Cell(contrast.measure), Cell(difference), Cell(p, paper)]


def _figure_rows(results: Results) -> Iterator[tuple[Any, ...]]:
    for table in results.tables:
        for row in table.rows:
            for measure, paper in row.paper.items():
                figure = results.figure(row, measure)
                yield table.number, row.title, measure, _rounded(figure.percent), _rounded(figure.deviation), paper


def _test_rows(results: Results) -> Iterator[tuple[Any, ...]]:
    for table in results.tables:
        for contrast in table.contrasts:
            if test := results.test(contrast):
                interval = map(_rounded, (test.difference, test.low, test.high))
                yield table.number, contrast.title, contrast.measure, *interval, test.p, contrast.paper_p


def _rounded(percent: float | None) -> float | None:
    return None if percent is None else round(percent, 2)
