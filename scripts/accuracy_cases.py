"""Scans whose Centiloid SUVR is known, for measuring a registration's error."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bapl.atlas import GRID_AFFINE, load_atlas
from bapl.reading import read_scan
from bapl.registration.fit import TYPICAL_SCALE
from bapl.tracers import TRACERS
from bapl.volume import Volume, apply_affine
from bapl_train.simulation import Scanner
from bapl_train.simulation.cohort import plan_cohort
from bapl_train.simulation.scanner import draw_pose, field_of_view, place
from simulated_cohorts import anatomies_for

SEED = 104


@dataclass(frozen=True, eq=False)
class Case:
    volume: Volume
    suvr: float


def native_scans(data: Path) -> Iterator[Case]:
    """Real NIfTI scans in scanner space, with GAAIN's MRI-based values."""
    for row in _listed(data, "native/"):
        if row["path"].endswith(".nii.gz"):
            yield Case(read_scan(data / "scans" / row["path"]).volume, float(row["reference_suvr"]))


def reposed_scans(data: Path, poses: int) -> Iterator[Case]:
    """Real scans that an MRI put in MNI space, put back on scanner grids with known poses and warps."""
    random, atlas, scanner = np.random.default_rng(SEED), load_atlas(), Scanner(cut_share=0)
    for row in _listed(data, "mni/") * poses:
        pose = draw_pose(random, TYPICAL_SCALE * np.eye(3), scanner, warp_mm=2.0)
        shape, affine = field_of_view(random, pose, scanner)
        volume = Volume(place(read_scan(data / "scans" / row["path"]).volume, pose, shape, affine), affine)
        target, reference = (
            volume.sample(pose.to_patient(apply_affine(GRID_AFFINE, np.argwhere(mask)))).mean()
            for mask in (atlas.target, atlas.reference)
        )
        yield Case(volume, float(target / reference))


def simulated_scans(data: Path, work: Path, count: int) -> Iterator[Case]:
    """All five tracers, on anatomies that the registration was not tuned on."""
    for number, plan in enumerate(plan_cohort(count, SEED, anatomies_for("test", data, work))):
        subject = replace(plan, tracer=list(TRACERS)[number % len(TRACERS)]).simulate()
        yield Case(subject.volume, subject.suvr)


def _listed(data: Path, folder: str) -> list[dict[str, str]]:
    with (data / "scans" / "cases.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["path"].startswith(folder) and row["reference_suvr"]]
