"""One run on graded patients, from a split to a stored model and its predictions."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bapl.network import Model, ModelCard
from bapl.progress import Progress
from bapl.slabs import SLICES_PER_SLAB
from bapl_train.cohort import Split, cohort_digest, seen_digests
from bapl_train.evaluation import Predictions, predict
from bapl_train.training.export import export
from bapl_train.training.loop import Fit, fit
from bapl_train.training.settings import Settings
from bapl_train.training.starts import find_start
from bapl_train.training.supervision import PatientSupervision

MODEL_FOLDER = "model"


def run_fold(split: Split, settings: Settings, folder: Path, task: str | None = None) -> Predictions:
    """Train in `folder`, resuming if it can, and read the test subjects. Progress is shown only under a `task`."""
    progress = partial(Progress, task or "", quiet=task is None)
    model, _ = train_split(split, settings.resolved(), folder, "fold", progress)
    return predict(model, split.test, device=settings.device)


def train_split(
    split: Split, settings: Settings, folder: Path, name: str, progress: Callable[[int, int], Progress]
) -> tuple[Model, Fit]:
    """Never looks at `split.test`. `settings` must be resolved."""
    assert settings.working_size
    digest = cohort_digest(split.train) + cohort_digest(split.validation)
    supervision = PatientSupervision(split.train, split.validation, settings.slabs, settings.working_size, digest)
    fitted = fit(supervision, settings, folder, steps_per_epoch(split, settings), progress)
    card = export(folder / MODEL_FOLDER, _card(split, settings, name), fitted, settings)
    return Model(folder / MODEL_FOLDER, card), fitted


def steps_per_epoch(split: Split, settings: Settings) -> int:
    """An epoch draws as many slices as the training scans have."""
    return math.ceil(len(split.train) * len(settings.slabs) * SLICES_PER_SLAB / settings.batch_size)


def _card(split: Split, settings: Settings, name: str) -> ModelCard:
    start = find_start(settings.start, settings.backbone)
    inherited = start.model.card.training.get("seen", ()) if start.model else ()
    source = {"imagenet": "ImageNet", "random": "random weights"}.get(start.name, start.label)
    return ModelCard(
        name=name,
        backbone=start.backbone,
        origin=(
            f"Trained locally on {len(split.train)} graded scans, starting from {source}; "
            "its own evaluation report is its only validation."
        ),
        plane=settings.plane,
        valid_ranges_mm=tuple(
            (float(slab.slice_positions[0]), float(slab.slice_positions[-1])) for slab in settings.slabs
        ),
        default_slabs=settings.slabs,
        training={
            "scans_by_grade": [sum(scan.grade == grade for scan in split.train) for grade in (1, 2, 3)],
            "validation_scans": len(split.validation),
            "tracers": sorted({scan.tracer for scan in split.train}),
            "starting_model": asdict(start.model.summary) if start.model else None,
            "seen": sorted({*inherited, *seen_digests((*split.train, *split.validation))}),
        },
    )
