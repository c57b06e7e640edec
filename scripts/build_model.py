"""Rebuild a bundled model from grade_offsets import fit_offsets
from simulated scans. A stopped run resumes.

Usage: python scripts/build_model.py densenet121|resnet50 DATA WORK
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bapl.network import ModelCard, load_model
from bapl.network.card import CARD_FILE, Storage
from bapl.network.folder import write_card, write_model
from bapl.network.model import BUNDLED_FOLDER
from bapl.slabs import DEFAULT_SLABS
from bapl.volume import Array
from bapl_train.evaluation import evaluate, predict, write_report
from bapl_train.simulation.amyloid import PLANE_POSITIONS_MM
from bapl_train.training import Settings
from bapl_train.training.on_slices import train_on_slices
from bapl_train.training.supervision import GradedSlices
from grade_offsets import fit_offsets
from simulated_cohorts import DESIGNS, Record, cohort

ORIGIN = "Trained on simulated scans only, and not validated against physicians' reads."
STORAGE: dict[str, Storage] = {"densenet121": "float16", "resnet50": "int8"}
STEPS_PER_EPOCH = 320
LEARNING = Settings(start="imagenet", epochs=10, learning_rate=6e-4, frozen_stages=2)
REFINING = Settings(learning_rate=3e-4, frozen_stages=2, fixed_norm=False, mixup_beta=0.05, seed=1)
REFINING_EPOCHS = {"densenet121": 12, "resnet50": 3}
# What a negative patient counts for in the balance. ResNet50, refined less, over-calls noisy negatives at 1.
NEGATIVE_WEIGHT = {"densenet121": 1.0, "resnet50": 2.0}
OBVIOUS_SUVR = 1.45

_DEFAULT_POSITIONS = np.concatenate([slab.slice_positions for slab in DEFAULT_SLABS])


def learning_positions(record: Record) -> Array:
    """Every plane is learnt, and those that are read by default most."""
    return np.concatenate([PLANE_POSITIONS_MM[::2], _DEFAULT_POSITIONS])


def refining_positions(record: Record) -> Array:
    """Scans that are positive at a glance have little left to teach."""
    positions = np.concatenate([PLANE_POSITIONS_MM[::4], _DEFAULT_POSITIONS, _DEFAULT_POSITIONS])
    return positions[::6] if record.grade == 3 and record.true_suvr > OBVIOUS_SUVR else positions


def graded_slices(part: str, positions_of: Callable[[Record], Array], data: Path, work: Path) -> list[GradedSlices]:
    subjects = []
    for record in cohort(part, data, work):
        if not record.refusal:
            positions = positions_of(record)
            grades = np.take(record.plane_grades, np.abs(positions[:, None] - PLANE_POSITIONS_MM).argmin(axis=1))
            subjects.append(GradedSlices(record.prepared(work / part).suvr_image, positions, grades))
    return subjects


def train(backbone: Any, data: Path, work: Path) -> Path:
    """Two passes: from ImageNet on everything, then gently on the harder scans. Returns the second's model folder."""
    card = ModelCard(
        name=backbone,
        backbone=backbone,
        origin=ORIGIN,
        valid_ranges_mm=((PLANE_POSITIONS_MM[0].item(), PLANE_POSITIONS_MM[-1].item()),),
        storage=STORAGE[backbone],
        training={
            "data": "simulated amyloid PET, with a grade for each slice",
            "subjects": {part: design.subjects for part, design in DESIGNS.items()},
        },
    )
    learnt, refined = work / backbone, work / f"{backbone}-refined"
    refining = replace(REFINING, start=learnt, epochs=REFINING_EPOCHS[backbone])
    validation = graded_slices("validation", lambda record: _DEFAULT_POSITIONS[2::6], data, work)
    for out, settings, parts, positions in (
        (learnt, LEARNING, ["training"], learning_positions),
        (refined, refining, ["training", "older scanners"], refining_positions),
    ):
        if not (out / CARD_FILE).exists():
            training = [subject for part in parts for subject in graded_slices(part, positions, data, work)]
            checkpoints = work / f"checkpoints-{out.name}"
            train_on_slices(
                training,
                validation,
                settings,
                steps_per_epoch=STEPS_PER_EPOCH,
                checkpoints=checkpoints,
                card=card,
                out=out,
            )
    return refined


def balance(trained: Path, data: Path, work: Path, out: Path) -> None:
    model = load_model(trained)
    scans = [record.prepared(work / "validation") for record in cohort("validation", data, work) if not record.refusal]
    predictions = predict(model, scans)
    offsets = fit_offsets(predictions.probabilities, predictions.true_grades, NEGATIVE_WEIGHT[model.card.backbone])
    weights = model.weights()
    weights["classifier.bias"] = weights["classifier.bias"] + offsets * model.card.temperature
    write_model(
        out, replace(model.card, training=model.card.training | {"offsets": offsets.round(3).tolist()}), weights
    )


def test(data: Path, work: Path, out: Path) -> None:
    """Measure the stored weights on the anatomies that training never saw, and put the figures in the card."""
    records = cohort("test", data, work)
    scans = [record.prepared(work / "test") for record in records if not record.refusal]
    model = load_model(out)
    three_slabs = write_report(work / f"report-{model.card.name}", predict(model, scans), model_name=model.card.name)
    paper_slab = evaluate(predict(model, scans, model.choose_slabs("hippocampus")))
    results = {
        "data": "simulated florbetaben scans of anatomies that were not used in training",
        "refused": len(records) - len(scans),
        "three_slabs": three_slabs.headline(),
        "hippocampus_slab": paper_slab.headline()["model"],
    }
    write_card(out, replace(model.card, results=results))
    print(three_slabs.summary())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbone", choices=STORAGE)
    parser.add_argument("data", type=Path, help="the folder that holds anatomy/")
    parser.add_argument("work", type=Path, help="for the cohorts (3 GB), the checkpoints and the report")
    parser.add_argument("--out", type=Path, help="default: the bundled model's own folder")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    out = arguments.out or BUNDLED_FOLDER / arguments.backbone
    balance(train(arguments.backbone, data, work), data, work, out)
    test(data, work, out)


if __name__ == "__main__":
    main()
