"""Rebuild a bundled model from simulated scans. A stopped run resumes.

Usage: python scripts/build_model.py densenet121|resnet50 DATA WORK
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bapl.network import ModelCard, load_model
from bapl.network.card import CARD_FILE, Storage
from bapl.network.folder import write_card, write_model
from bapl.network.model import BUNDLED_FOLDER
from bapl.slabs import DEFAULT_SLABS, cut_slices
from bapl.volume import Array
from bapl_train.evaluation import evaluate, predict, write_report
from bapl_train.simulation.amyloid import PLANE_POSITIONS_MM
from bapl_train.training import Settings
from bapl_train.training.on_slices import train_on_slices
from bapl_train.training.patient_fit import fit_to_patients
from bapl_train.training.supervision import GradedSlices
from simulated_cohorts import DESIGNS, Record, cohort

ORIGIN = "Trained on simulated scans only, and not validated against physicians' reads."
MODEL_VERSION = "2"
STORAGE: dict[str, Storage] = {"densenet121": "float16", "resnet50": "int8"}
STEPS_PER_EPOCH = 320
LEARNING = Settings(start="imagenet", epochs=10, learning_rate=6e-4, frozen_stages=2)
REFINING = Settings(learning_rate=3e-4, frozen_stages=2, fixed_norm=False, mixup_beta=0.05, seed=1)
REFINING_EPOCHS = {"densenet121": 12, "resnet50": 3}
GUIDING = replace(REFINING, epochs=1, learning_rate=4e-4, seed=2)
GUIDING_STEPS = 900
# The factor on the odds of grade 1. ResNet50, refined less, over-calls noisy negatives at 1.
NEGATIVE_ODDS = {"densenet121": 1.0, "resnet50": 2.0}
OBVIOUS_SUVR = 1.45

_DEFAULT_POSITIONS = np.concatenate([slab.slice_positions for slab in DEFAULT_SLABS])


def learning_positions(record: Record) -> Array:
    """Every plane is learnt, and those that are read by default most."""
    return np.concatenate([PLANE_POSITIONS_MM[::2], _DEFAULT_POSITIONS])


def refining_positions(record: Record) -> Array:
    """Scans that are positive at a glance have little left to teach."""
    positions = np.concatenate([PLANE_POSITIONS_MM[::4], _DEFAULT_POSITIONS, _DEFAULT_POSITIONS])
    return positions[::6] if record.grade == 3 and record.true_suvr > OBVIOUS_SUVR else positions


def graded_slices(
    part: str, positions_of: Callable[[Record], Array], data: Path, work: Path, *, guided: bool = False
) -> list[GradedSlices]:
    subjects = []
    for record in cohort(part, data, work):
        if not record.refusal:
            positions = positions_of(record)
            grades = np.take(record.plane_grades, np.abs(positions[:, None] - PLANE_POSITIONS_MM).argmin(axis=1))
            plaque = partial(record.plaque, work / part) if guided else None
            subjects.append(GradedSlices(record.prepared(work / part).suvr_image, positions, grades, plaque))
    return subjects


def train(backbone: Any, data: Path, work: Path) -> Path:
    """From ImageNet on everything, gently on the harder scans, then with maps of the plaque. Returns the model."""
    card = ModelCard(
        name=backbone,
        version=MODEL_VERSION,
        backbone=backbone,
        origin=ORIGIN,
        valid_ranges_mm=((PLANE_POSITIONS_MM[0].item(), PLANE_POSITIONS_MM[-1].item()),),
        storage=STORAGE[backbone],
        training={
            "data": "simulated amyloid PET, with a grade for each slice",
            "subjects": {part: design.subjects for part, design in DESIGNS.items()},
        },
    )
    learnt, refined, guided = (work / f"{backbone}-{name}" for name in ("learnt", "refined", "guided"))
    refining = replace(REFINING, start=learnt, epochs=REFINING_EPOCHS[backbone])
    validation = graded_slices("validation", lambda record: _DEFAULT_POSITIONS[5::11], data, work)
    for out, settings, steps, parts, positions in (
        (learnt, LEARNING, STEPS_PER_EPOCH, ["training"], learning_positions),
        (refined, refining, STEPS_PER_EPOCH, ["training", "older scanners"], refining_positions),
        (guided, replace(GUIDING, start=refined), GUIDING_STEPS, ["focal", "older scanners"], refining_positions),
    ):
        if not (out / CARD_FILE).exists():
            training = [
                one for part in parts for one in graded_slices(part, positions, data, work, guided=out == guided)
            ]
            checkpoints = work / f"checkpoints-{out.name}"
            train_on_slices(
                training,
                validation,
                settings,
                steps_per_epoch=steps,
                checkpoints=checkpoints,
                card=card,
                out=out,
            )
    return guided


def balance(trained: Path, data: Path, work: Path, out: Path) -> None:
    """Slices are learnt with the grades equally common, but a scan takes its highest slab, which favours 2 and 3."""
    model = load_model(trained)
    scans = [record.prepared(work / "validation") for record in cohort("validation", data, work) if not record.refusal]
    sampled = np.concatenate([slab.slice_positions[1::4] for slab in DEFAULT_SLABS])
    features = np.array([model.predict(cut_slices(scan.suvr_image(), sampled)).features for scan in scans])
    by_slab = features.reshape(len(scans), len(DEFAULT_SLABS), -1, features.shape[-1]).mean(axis=2)
    weights, grades = model.weights(), np.array([scan.grade for scan in scans])
    weight, bias = fit_to_patients(weights["classifier.weight"], weights["classifier.bias"], by_slab, grades)
    bias[0] += np.log(NEGATIVE_ODDS[model.card.backbone])
    write_model(out, model.card, weights | {"classifier.weight": weight, "classifier.bias": bias})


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
