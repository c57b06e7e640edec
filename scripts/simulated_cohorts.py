"""The simulated cohorts behind the bundled models, split by anatomy and passed through the scoring pipeline."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path

import msgspec
import numpy as np

from bapl.errors import RefusedError
from bapl.files import written_whole
from bapl.parallel import run_jobs
from bapl.pipeline import normalise
from bapl.progress import Progress
from bapl.reading import read_scan
from bapl.result import RegionRead
from bapl.tracers import TRACERS
from bapl_train.cohort import PreparedScan
from bapl_train.simulation import Scanner, Site
from bapl_train.simulation.cohort import Plan, plan_cohort, prepare_anatomies
from bapl_train.simulation.label_maps import find_label_maps


@dataclass(frozen=True)
class Design:
    subjects: int
    seed: int
    anatomies: str
    tracers: tuple[str, ...] = ("fbb",)
    scanner: Scanner = Scanner()  # noqa: RUF009 (frozen)


# The network grades every tracer, so it has to see them all. It is tested on the one that BAPL is defined for.
DESIGNS = {
    "training": Design(1200, 101, "training", ("fbb", "fbp", "fbb", "pib", "fbb", "fmm", "fbb", "fbp", "fbb", "nav")),
    "older scanners": Design(
        450, 105, "training", ("fbp", "fbb", "fbp", "pib"), Scanner((5, 8), noise=(0.06, 0.14), scatter=(0.05, 0.25))
    ),
    "validation": Design(180, 102, "validation"),
    "test": Design(360, 103, "test"),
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
    plans = [replace(plan, tracer=tracer) for plan, tracer in zip(plans, cycle(design.tracers))]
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
        record = replace(record, suvr=measured.suvr, regions=measured.regions, doubts=normalised.registration.doubts)
    except RefusedError as refusal:
        record = replace(record, refusal=str(refusal))
    with written_whole(folder / f"{plan.name}.json") as path:
        path.write_bytes(msgspec.json.encode(record))
