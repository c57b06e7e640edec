"""What train, evaluate and study share: their arguments, and the steps from those to a cohort."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from bapl.errors import BaplError

if TYPE_CHECKING:
    from bapl_train.cohort.scans import Cohort


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="a CSV or xlsx table of path and grade, or folders named by grade")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="where to keep the patients' normalised images (default: OUT/cache)"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="scans to prepare at once (default: one to a core)")


def protect_labels(labels: Path, out: Path, written: Iterable[str]) -> None:
    """Raise if the label table is one of the files that will be `written` to `out`."""
    if labels.exists() and any((out / name).exists() and labels.samefile(out / name) for name in written):
        raise BaplError(f"The results would replace the table {labels.name}. Give another folder as --out.")


def print_left_out(cohort: "Cohort") -> None:
    for scan in cohort.left_out:
        print(f"Left out {scan.place}: {scan.reason}", file=sys.stderr)


def cohort_from(arguments: argparse.Namespace) -> "Cohort":
    """Read and prepare the labelled scans, and say which were left out."""
    from bapl_train.cohort import prepare, read_labels

    labels = read_labels(arguments.labels)
    cohort = prepare(labels, arguments.cache or arguments.out / "cache", workers=arguments.workers)
    print_left_out(cohort)
    if not cohort.scans:
        raise BaplError("None of the scans can be used.")
    return cohort
