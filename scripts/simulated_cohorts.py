"""The simulated cohorts behind the bundled models, split by anatomy and passed through the scoring pipeline."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path

import msgspec
import numpy as np

from bapl.atlas import GRID_AFFINE
from bapl.errors import RefusedError
from bapl.files import written_whole
from bapl.parallel import run_jobs
from bapl.pipeline import normalise
from bapl.progress import Progress
from bapl.reading import read_scan
from bapl.result import RegionRead
from bapl.tracers import TRACERS
from bapl.volume import Array, Volume
from bapl_train.cohort import PreparedScan
from bapl_train.simulation import Scanner, Site, Subject
from bapl_train.simulation.cohort import Plan, plan_cohort, prepare_anatomies
from bapl_train.simulation.label_maps import find_label_maps

_PLAQUE_SHAPE, _PLAQUE_AFFINE = (46, 55, 46), GRID_AFFINE @ np.diag([2, 2, 2, 1])
_SATURATED_LOAD = 1.2  # beyond this plaque is plain to see, and should not outweigh the faint


@dataclass(frozen=True)
class Design:
    subjects: int
    seed: int
    anatomies: str
    tracers: tuple[str, ...] = ("fbb",)
    scanner: Scanner = Scanner()  # noqa: RUF009 (frozen)
    grades: tuple[int, ...] = (1, 2, 3)


# The network grades every tracer, so it has to see them all. It is tested on the one that BAPL is defined for.
DESIGNS = {
    "training": Design(1200, 101, "training", ("fbb", "fbp", "fbb", "pib", "fbb", "fmm", "fbb", "fbp", "fbb", "nav")),
    "older scanners": Design(
        450, 105, "training", ("fbp", "fbb", "fbp", "pib"), Scanner((5, 8), noise=(0.06, 0.14), scatter=(0.05, 0.25))
    ),
    "focal": Design(
        600, 107, "training", ("fbb", "fbp", "fbb", "pib", "fbb"), Scanner(scatter=(0, 0.2)), (1, 2, 2, 3, 1, 2, 1)
    ),
    "validation": Design(360, 108, "validation"),
    "test": Design(360, 109, "test"),
}


@dataclass(frozen=True)
class Record:
    """One subject's truth, and what the pipeline made of it."""

    name: str
    grade: int
    tracer: str
    plane_grades: tuple[int, ...]
    raised_shares: tuple[float, ...]
    true_suvr: float
    refusal: str = ""
    suvr: float = 0.0
    regions: tuple[RegionRead, ...] = ()
    doubts: tuple[str, ...] = ()

    def prepared(self, folder: Path) -> PreparedScan:
        centiloid = TRACERS[self.tracer].centiloid(self.suvr)
        facts = (self.grade, self.tracer, self.name, self.suvr, centiloid, self.regions, self.doubts)
        return PreparedScan(self.name, self.name, *facts, folder / f"{self.name}.npy")

    def plaque(self, folder: Path) -> Volume:
        return Volume(np.load(folder / f"{self.name}-plaque.npy", mmap_mode="r"), _PLAQUE_AFFINE)


def anatomies_for(part: str, data: Path, work: Path) -> list[Path]:
    """In the order of their names, every fourth is for the test and every ninth of the rest for validation."""
    label_maps = find_label_maps(data / "anatomy")
    test = label_maps[3::4]
    rest = [path for path in label_maps if path not in test]
    validation = rest[4::9]
    parts = {"test": test, "validation": validation, "training": [path for path in rest if path not in validation]}
    return prepare_anatomies(parts[part], work / "anatomies")


def cohort(part: str, data: Path, work: Path) -> list[Record]:
    """Made once and kept in `work / part`."""
    design = DESIGNS[part]
    plans = plan_cohort(design.subjects, design.seed, anatomies_for(design.anatomies, data, work), Site(design.scanner))
    turns = zip(plans, cycle(design.tracers), cycle(design.grades))
    plans = [replace(plan, tracer=tracer, grade=grade) for plan, tracer, grade in turns]
    folder = work / part
    folder.mkdir(exist_ok=True)
    missing = [plan for plan in plans if not (folder / f"{plan.name}.json").exists()]
    with Progress(f"Simulating the {part} cohort", len(plans), done=len(plans) - len(missing)) as progress:
        for finished in run_jobs(partial(_make, folder=folder), missing):
            finished.result()
            progress.advance()
    return [msgspec.json.decode((folder / f"{plan.name}.json").read_bytes(), type=Record) for plan in plans]


def _make(plan: Plan, folder: Path) -> None:
    subject = plan.simulate()
    truth = subject.truth
    planes = tuple(truth.plane_grades.tolist())
    record = Record(plan.name, plan.grade, plan.tracer, planes, truth.raised_shares, subject.suvr)
    try:
        normalised = normalise(read_scan(subject.volume, tracer=plan.tracer))
        measured = normalised.measurement
        np.save(folder / f"{plan.name}.npy", measured.suvr_image.data.astype(np.float16))
        np.save(folder / f"{plan.name}-plaque.npy", _plaque_map(subject).astype(np.float16))
        record = replace(record, suvr=measured.suvr, regions=measured.regions, doubts=normalised.registration.doubts)
    except RefusedError as refusal:
        record = replace(record, refusal=str(refusal))
    with written_whole(folder / f"{plan.name}.json") as path:
        path.write_bytes(msgspec.json.encode(record))


def _plaque_map(subject: Subject) -> Array:
    """The true plaque in MNI space, on a grid whose voxels hold eight of the simulator's."""
    cortex, grid = subject.anatomy.cortex, Volume(np.zeros(_PLAQUE_SHAPE), _PLAQUE_AFFINE)
    voxels = np.rint(grid.indices(cortex.mni)).astype(int).clip(0, np.subtract(_PLAQUE_SHAPE, 1))
    np.add.at(grid.data, tuple(voxels.T), cortex.share * subject.load.clip(0, _SATURATED_LOAD) / 8)
    return grid.blurred(5.6).data
