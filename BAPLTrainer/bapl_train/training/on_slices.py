"""Training on slices that each have their own grade, which is how the bundled models are made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bapl.network import ModelCard
from bapl_train.training.export import export
from bapl_train.training.loop import fit
from bapl_train.training.settings import Settings
from bapl_train.training.supervision import GradedSlices, SliceSupervision


def train_on_slices(
    training: Sequence[GradedSlices],
    validation: Sequence[GradedSlices],
    settings: Settings,
    *,
    steps_per_epoch: int,
    checkpoints: Path,
    card: ModelCard,
    out: Path,
) -> ModelCard:
    """Train the card's backbone for `settings.epochs` times `steps_per_epoch` steps, and write the model to `out`."""
    settings = replace(settings, backbone=card.backbone, plane=card.plane).resolved()
    assert settings.working_size
    supervision = SliceSupervision(training, validation, card.plane, settings.working_size)
    return export(out, card, fit(supervision, settings, checkpoints, steps_per_epoch), settings)
