"""Writes a simulated cohort with its label table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.parallel import run_jobs
from bapl.progress import Progress
from bapl.tables import write_csv
from bapl.tracers import BAPL_TRACER, TRACERS
from bapl.volume import Volume
from bapl_train.simulation.anatomy import Anatomy
from bapl_train.simulation.subject import Site, Subject, simulate_subject


@dataclass(frozen=True)
class Plan:
    """Everything that determines one subject."""

    seed: tuple[int, int]
    grade: int
    anatomy: Path | None = None
    site: Site = Site()  # noqa: RUF009 (frozen)
    tracer: str = BAPL_TRACER

    @property
    def name(self) -> str:
        return f"sim-{self.seed[0]}-{self.seed[1] + 1:04}"

    def simulate(self) -> Subject:
        anatomy = _load_anatomy(self.anatomy) if self.anatomy else None
        return simulate_subject(self.seed, self.grade, anatomy=anatomy, site=self.site, tracer=self.tracer)


_load_anatomy = lru_cache(maxsize=1)(Anatomy.load)


def plan_cohort(subjects: int, seed: int, anatomies: Sequence[Path] = (), site: Site = Site()) -> list[Plan]:  # noqa: B008
    """The three grades in turn, on one anatomy after another."""
    return [
        Plan(
            (seed, number), number % 3 + 1, anatomies[number * len(anatomies) // subjects] if anatomies else None, site
        )
        for number in range(subjects)
    ]


def prepare_anatomies(label_maps: Sequence[Path], cache: Path, workers: int | None = None) -> list[Path]:
    from bapl_train.simulation.label_maps import cached_anatomy

    prepared = {}
    with Progress("Preparing anatomies", total=len(label_maps)) as progress:
        for finished in run_jobs(partial(cached_anatomy, cache=cache), label_maps, workers=workers):
            prepared[finished.job] = finished.result()
            progress.advance()
    return [prepared[path] for path in label_maps]


def write_cohort(
    folder: str | Path,
    subjects: int,
    *,
    seed: int = 0,
    label_maps: Sequence[Path] = (),
    site: Site = Site(),  # noqa: B008
    workers: int | None = None,
) -> Path:
    """Write the scans and labels.csv to a new or empty folder, and return the table's path."""
    folder = Path(folder)
    if subjects < 1 or seed < 0:
        raise BaplError("The number of subjects must be at least 1, and the seed at least 0.")
    if folder.exists() and any(folder.iterdir()):
        raise BaplError(f"{folder} is not empty. Choose a new folder, so that nothing is overwritten.")
    rows = []
    with TemporaryDirectory() as cache:
        anatomies = prepare_anatomies(label_maps[:subjects], Path(cache), workers) if label_maps else []
        folder.mkdir(parents=True, exist_ok=True)
        with Progress("Simulating", total=subjects) as progress:
            plans = plan_cohort(subjects, seed, anatomies, site)
            for finished in run_jobs(partial(_write_subject, folder=folder), plans, workers=workers):
                rows.append(finished.result())
                progress.advance()
    write_csv(folder / "labels.csv", ("path", "grade", "subject"), sorted(rows))
    return folder / "labels.csv"


def write_scan(volume: Volume, path: Path, tracer: str = BAPL_TRACER) -> None:
    """A 16-bit .nii.gz, and a sidecar that names the tracer."""
    image = nibabel.Nifti1Image(volume.data, volume.affine, dtype=np.int16)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = b"Simulated amyloid PET"
    with written_whole(path) as partial_path:
        image.to_filename(partial_path)
    sidecar = path.with_name(path.name.removesuffix(".nii.gz") + ".json")
    sidecar.write_text(json.dumps({"TracerName": TRACERS[tracer].name}) + "\n", encoding="utf-8")


def _write_subject(plan: Plan, folder: Path) -> tuple[str, int, str]:
    write_scan(plan.simulate().volume, folder / f"{plan.name}.nii.gz", plan.tracer)
    return f"{plan.name}.nii.gz", plan.grade, plan.name
