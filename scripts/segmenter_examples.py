"""Simulated scans as the registration's segmenter sees them, beside their true tissues."""

from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from bapl.files import written_whole
from bapl.parallel import run_jobs
from bapl.progress import Progress
from bapl.registration.priors import grey_and_white
from bapl.registration.segment import BOX, relative_images
from bapl.registration.steps import unchecked_fit
from bapl.volume import Volume
from bapl_train.simulation import Scanner, Site, Subject
from bapl_train.simulation.anatomy import HEAD_AFFINE
from bapl_train.simulation.cohort import Plan, plan_cohort
from bapl_train.simulation.scanner import place
from simulated_cohorts import anatomies_for

SUBJECTS, SEED = 720, 201
TRACERS = ("fbb", "fbp", "pib", "fmm", "fbb", "fbp", "nav")
STRIPPED_SHARE = 0.12
_VOXEL_BLUR_MM = 3.5  # so that a 4 mm voxel holds its share, and not that of its centre


def examples(data: Path, work: Path) -> list[Path]:
    """Files of four images each: the scan, the fitted mix, grey and white. They are made once and kept in `work`."""
    plans = plan_cohort(SUBJECTS, SEED, anatomies_for("training", data, work), Site(Scanner(scatter=(0, 0.22))))
    folder = work / "segmenter"
    folder.mkdir(exist_ok=True)
    paths = {folder / f"{plan.name}.npy": replace(plan, tracer=tracer) for plan, tracer in zip(plans, cycle(TRACERS))}
    missing = [plan for path, plan in paths.items() if not path.exists()]
    with Progress("Simulating", len(plans), done=len(plans) - len(missing)) as progress:
        for finished in run_jobs(partial(_make, folder=folder), missing):
            finished.result()
            progress.advance()
    return list(paths)


def _make(plan: Plan, folder: Path) -> None:
    subject, random = plan.simulate(), np.random.default_rng([*plan.seed, 1])
    tissues = [Volume(shares / 255, HEAD_AFFINE) for shares in grey_and_white(subject.anatomy.tissues)]
    stripped = random.random() < STRIPPED_SHARE
    fit = unchecked_fit(_stripped(subject, tissues, random.uniform(0.03, 0.3)) if stripped else subject.volume)
    points = subject.pose.to_mni(fit.transform.to_patient(fit.template.points))
    truth = np.stack([shares.blurred(_VOXEL_BLUR_MM).sample(points) for shares in tissues])
    with written_whole(folder / f"{plan.name}.npy") as path:
        np.save(path, np.concatenate([relative_images(fit), truth[BOX]]).astype(np.float16))


def _stripped(subject: Subject, tissues: list[Volume], least_share: float) -> Volume:
    """Some users mask their scans to the brain."""
    scan, brain = subject.volume, Volume(tissues[0].data + tissues[1].data, HEAD_AFFINE).blurred(10)
    return Volume(scan.data * (place(brain, subject.pose, scan.data.shape, scan.affine) > least_share), scan.affine)
