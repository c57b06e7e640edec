"""A graded scan before and after its preparation."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bapl.errors import BaplError
from bapl.result import RegionRead

if TYPE_CHECKING:
    from bapl.volume import Volume

GRADES = (1, 2, 3)


@dataclass(frozen=True)
class LabelledScan:
    path: Path
    grade: int
    subject: str
    name: str
    """The path as the table gives it, or below the folder of grades."""
    place: str
    """Where the user finds the label, such as 'row 7'."""
    tracer: str | None = None
    """None leaves it to the scan's header, and failing that is florbetaben."""
    series: str | None = None


@dataclass(frozen=True)
class PreparedScan:
    name: str
    subject: str
    grade: int
    tracer: str
    sha256: str
    """Digest of the voxels and their geometry."""
    suvr: float
    centiloid: float
    regions: tuple[RegionRead, ...] = field(repr=False)
    doubts: tuple[str, ...]
    image_path: Path

    def suvr_image(self) -> "Volume":
        """A float16 memory map on the atlas grid, so that a cohort of any size fits in memory."""
        from bapl.atlas import GRID_AFFINE  # these load SciPy, which `--help` should not wait for
        from bapl.volume import Volume

        return Volume(np.load(self.image_path, mmap_mode="r"), GRID_AFFINE)


@dataclass(frozen=True)
class LeftOut:
    place: str
    name: str
    reason: str


@dataclass(frozen=True)
class Cohort:
    scans: tuple[PreparedScan, ...]
    left_out: tuple[LeftOut, ...] = ()


def cohort_digest(scans: Iterable[PreparedScan]) -> str:
    """Changes with the images, their preparation, their grades or their subjects, but not with names or order."""
    lines = (" ".join(sorted(f"{scan.image_path.stem}:{scan.grade}" for scan in group)) for group in by_subject(scans))
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def seen_digests(scans: Iterable[PreparedScan]) -> list[str]:
    """What a model's card keeps to recognise its training scans. No image or name can be had from it."""
    return sorted({scan.sha256[:12] for scan in scans})


def by_subject(scans: Iterable[PreparedScan]) -> list[list[PreparedScan]]:
    groups: dict[str, list[PreparedScan]] = {}
    for scan in scans:
        groups.setdefault(scan.subject, []).append(scan)
    return list(groups.values())


def raise_problems(problems: list[str]) -> None:
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise BaplError("\n  ".join([f"The labels have {count}:", *problems]))


def grade_conflict(first: LabelledScan, copy: LabelledScan) -> str:
    return f"this is the same scan as {first.place}, but it is graded {copy.grade} here and {first.grade} there"
