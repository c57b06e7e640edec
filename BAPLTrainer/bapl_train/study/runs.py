"""Trains every arm on every fold, here or on a cluster, and keeps each result so that no run is done twice."""

import hashlib
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.parallel import run_jobs
from bapl.progress import Progress
from bapl.version import VERSION
from bapl.volume import Array
from bapl_train.cohort import Split, cohort_digest
from bapl_train.study.outcomes import FoldOutcome
from bapl_train.study.paper import Arm
from bapl_train.training import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    arm: Arm
    fold: int
    split: Split
    settings: Settings
    folder: Path
    """Holds the checkpoints until the run ends. Its name is a digest of all that decides the result."""

    @property
    def result_file(self) -> Path:
        return self.folder.with_suffix(".npy")

    def outcome(self) -> FoldOutcome | None:
        """None until the run has finished."""
        try:
            probabilities = np.load(self.result_file)
        except (OSError, ValueError, EOFError):
            return None
        return FoldOutcome(np.array([scan.grade for scan in self.split.test]), probabilities)


def settings_of(arms: Sequence[Arm], base: Settings, starts: Mapping[str, str] | None = None) -> dict[Arm, Settings]:
    """The paper's slab and, unless told otherwise, its start. Raises at once if a start cannot be had."""
    settings = {}
    for arm in arms:
        one = replace(
            base,
            **vars(replace(arm, centre_weight=float(arm.centre_weight))),  # 0 and 0.0 must be one run
            start=(starts or {}).get(arm.backbone) or base.start or "imagenet",
            slab="hippocampus",
            device="auto",  # the device is the worker's, which need not be this computer
        )
        try:
            settings[arm] = replace(one.resolved(), device=base.device)
        except BaplError as error:
            raise BaplError(
                f"{error} To start one network differently, give --start-of {arm.backbone}=START."
            ) from error
    return settings


def list_runs(settings: Mapping[Arm, Settings], splits: Sequence[Split], out: Path) -> list[Run]:
    scans = [[cohort_digest(part) for part in (split.train, split.validation, split.test)] for split in splits]
    runs = []
    for arm, one in settings.items():
        recipe = (FORMAT_VERSION, VERSION, replace(one, device="auto", start=None), _start_digest(one))
        for fold, split in enumerate(splits):
            key = hashlib.sha256(repr((recipe, scans[fold])).encode()).hexdigest()[:20]
            runs.append(Run(arm, fold + 1, split, one, out.resolve() / "runs" / key))
    return runs


def complete(runs: Sequence[Run], *, at_once: int | None = None, scheduler: str | None = None) -> dict[Run, str]:
    """Do the runs that have no result yet. Returns those that failed, with the cause; the others go on."""
    failures: dict[Run, str] = {}
    if not (waiting := [run for run in runs if run.outcome() is None]):
        return failures
    waiting[0].folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        Progress("Runs", len(runs), len(runs) - len(waiting)) as progress,
        closing(run_jobs(_train, waiting, workers=at_once, scheduler=scheduler, threads=None)) as jobs,
    ):
        for finished in jobs:
            run = finished.job
            try:
                probabilities = finished.result()
            except (BaplError, RuntimeError, MemoryError) as error:  # torch reports a full GPU as a RuntimeError
                failures[run] = str(error) or "Memory ran out."
                print(f"Fold {run.fold} of {run.arm} failed: {failures[run]}", file=sys.stderr)
            else:
                with written_whole(run.result_file) as partial:
                    np.save(partial, probabilities)
                shutil.rmtree(run.folder, ignore_errors=True)
            progress.advance(note=f"{len(failures)} failed" if failures else "")
    return failures


def _train(run: Run) -> Array:
    for needed in (run.folder.parent, run.split.test[0].image_path.parent):
        if not needed.is_dir():
            raise BaplError(f"A worker cannot see {needed}. Put --out and --cache on a disk that all workers share.")
    run.folder.mkdir(exist_ok=True)
    from bapl_train.training.folds import run_fold

    task = f"Fold {run.fold} of {run.arm}" if sys.stderr.isatty() else None  # a worker's log has no use for every step
    return run_fold(run.split, run.settings, run.folder, task).probabilities[:, 0]


def _start_digest(settings: Settings) -> str:
    """A folder or a file of weights can change under one name."""
    from bapl_train.training.starts import find_start

    start = find_start(settings.start, settings.backbone)
    if start.file:
        with start.file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return start.model.summary.sha256 if start.model else start.name
