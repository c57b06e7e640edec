"""Finds one scan listed twice, even under another name, in another format or in other units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bapl_train.cohort.scans import Cohort, LabelledScan, LeftOut, PreparedScan, grade_conflict, raise_problems

SAME_SCAN_SUVR = 0.04
"""Images are one scan if they differ by less than this root mean square.

A converted copy differs by about 0.002, a resampled one by 0.03, and another person by over 0.1.
"""

_FINGERPRINT = np.s_[22:70:4, 24:86:5, 30:64:4]  # 1,404 voxels spread through the cerebrum


def drop_duplicates(pairs: Sequence[tuple[LabelledScan, PreparedScan]]) -> Cohort:
    """Keep the first listing of each scan. Subjects that share a scan are one person, and become one subject."""
    from scipy.cluster.hierarchy import DisjointSet

    originals = _originals([scan for _, scan in pairs])
    copies = [(pairs[original][0], pairs[index][0]) for index, original in enumerate(originals) if original != index]
    check_grades_agree(copies)

    people = DisjointSet(label.subject for label, _ in pairs)
    for original, copy in copies:
        people.merge(original.subject, copy.subject)
    kept = [scan for index, (_, scan) in enumerate(pairs) if originals[index] == index]
    return Cohort(
        tuple(replace(scan, subject=people[scan.subject]) for scan in kept),
        tuple(LeftOut(copy.place, copy.name, f"It is the same scan as {first.place}.") for first, copy in copies),
    )


def check_grades_agree(copies: Sequence[tuple[LabelledScan, LabelledScan]]) -> None:
    raise_problems(
        [f"{copy.place}: {grade_conflict(first, copy)}" for first, copy in copies if first.grade != copy.grade]
    )


def _originals(scans: Sequence[PreparedScan]) -> list[int]:
    """For each scan, the index of its first listing."""
    prints = np.array([scan.suvr_image().data[_FINGERPRINT].astype(np.float32).ravel() for scan in scans])
    originals: list[int] = []
    for index, one in enumerate(prints):
        first = int(np.argmax(np.mean((prints[: index + 1] - one) ** 2, axis=1) < SAME_SCAN_SUVR**2))
        originals.append(index if first == index else originals[first])
    return originals
