"""Turns a finished run into a model folder."""

from dataclasses import asdict, replace
from pathlib import Path

from bapl.network import ModelCard
from bapl.network.card import Preprocessing
from bapl.network.folder import write_model
from bapl.version import VERSION
from bapl_train.training.loop import Fit
from bapl_train.training.settings import Settings
from bapl_train.training.starts import find_start


def export(folder: Path, card: ModelCard, fitted: Fit, settings: Settings) -> ModelCard:
    """Write the model, adding to `card` what the run itself knows. `settings` must be resolved."""
    assert settings.working_size
    start = find_start(settings.start, settings.backbone)
    training = {
        "software_version": VERSION,
        "settings": asdict(replace(settings, start=start.label)),
        "chosen_epoch": fitted.chosen.epoch,
        "history": [{name: round(value, 4) for name, value in asdict(epoch).items()} for epoch in fitted.history],
    }
    card = replace(
        card,
        backbone=start.backbone,
        preprocessing=Preprocessing(settings.working_size),
        temperature=fitted.temperature,
        training=card.training | training,
    )
    return write_model(folder, card, fitted.weights)
