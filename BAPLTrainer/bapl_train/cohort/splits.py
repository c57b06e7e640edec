"""Stratified splits in which no subject lies on two sides."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from bapl.errors import BaplError
from bapl_train.cohort.scans import GRADES, LabelledScan, PreparedScan, by_subject

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.15

Scans = tuple[PreparedScan, ...]


@dataclass(frozen=True)
class Split:
    train: Scans
    validation: Scans
    """The inner subjects, on which checkpoints and calibration are chosen."""
    test: Scans


def make_splits(scans: Sequence[PreparedScan], folds: int | None = None, seed: int = 0) -> list[Split]:
    """One split, or `folds` of them that test every subject once. The order and names of scans do not matter."""
    if len(present := {scan.grade for scan in scans}) < 2:
        found = f"Every usable scan is BAPL {min(present)}" if present else "There is no usable scan"
        raise BaplError(f"{found}. Training needs at least two grades.")
    parts = [split_off(scans, TEST_SHARE, seed)] if folds is None else _deal_folds(scans, folds, seed)
    splits = [
        Split(*split_off(rest, VALIDATION_SHARE, seed + 1 + fold), test) for fold, (rest, test) in enumerate(parts)
    ]
    if not all(split.test and split.validation and len({scan.grade for scan in split.train}) > 1 for split in splits):
        counts = ", ".join(f"{len(stratum)} with BAPL {grade}" for grade, stratum in _strata(scans, seed).items())
        raise BaplError(
            f"There are too few subjects ({counts}) to keep some apart for validation and for testing. "
            "Add scans: about a dozen subjects is the least that works."
        )
    return splits


def check_splittable(labels: Sequence[LabelledScan], folds: int | None = None) -> None:
    """Raise before the scans are prepared what `make_splits` would raise afterwards, even if none were refused."""
    make_splits(
        [PreparedScan("", one.subject, one.grade, "", one.place, 0, 0, (), (), one.path) for one in labels], folds
    )


def split_off(scans: Sequence[PreparedScan], share: float, seed: int = 0) -> tuple[Scans, Scans]:
    """The rest, and that share of each grade's subjects: at least one of them, but never the only one."""
    held: set[str] = set()
    for subjects in _strata(scans, seed).values():
        held.update(subjects[: min(max(round(share * len(subjects)), 1), len(subjects) - 1)])
    return _partition(scans, held)


def _deal_folds(scans: Sequence[PreparedScan], folds: int, seed: int) -> list[tuple[Scans, Scans]]:
    """Deal subjects like cards, grade after grade, so that both the folds and each grade in them are level."""
    subjects = [subject for stratum in _strata(scans, seed).values() for subject in stratum]
    if not 2 <= folds <= len(subjects):
        raise BaplError(f"The number of folds must be from 2 to the number of subjects, {len(subjects)}, not {folds}.")
    return [_partition(scans, set(subjects[fold::folds])) for fold in range(folds)]


def _strata(scans: Sequence[PreparedScan], seed: int) -> dict[int, list[str]]:
    """Subjects by their highest grade, shuffled by a hash of their images."""

    def shuffled(group: list[PreparedScan]) -> bytes:
        return hashlib.sha256(f"{seed} {min(scan.sha256 for scan in group)}".encode()).digest()

    strata: dict[int, list[str]] = {grade: [] for grade in GRADES}
    for group in sorted(by_subject(scans), key=shuffled):
        strata[max(scan.grade for scan in group)].append(group[0].subject)
    return strata


def _partition(scans: Sequence[PreparedScan], held: set[str]) -> tuple[Scans, Scans]:
    ordered = sorted(scans, key=lambda scan: scan.sha256)
    return (
        tuple(scan for scan in ordered if scan.subject not in held),
        tuple(scan for scan in ordered if scan.subject in held),
    )
