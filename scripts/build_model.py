"""Rebuild a bundled model from simulated scans. A stopped run resumes.

Usage: python scripts/build_model.py densenet121|resnet50 DATA WORK
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bapl.atlas import ATLAS_FILE
from bapl.network import ModelCard, load_model
from bapl.network.card import Storage
from bapl.network.folder import write_card
from bapl.slabs import DEFAULT_SLABS
from bapl_train.evaluation import evaluate, predict, write_report
from bapl_train.simulation.amyloid import PLANE_POSITIONS_MM
from bapl_train.training import Settings
from bapl_train.training.on_slices import train_on_slices
from bapl_train.training.supervision import GradedSlices
from simulated_cohorts import SIZES, Record, cohort

ORIGIN = "Trained on simulated scans only, and not validated against physicians' reads."
STORAGE: dict[str, Storage] = {"densenet121": "float16", "resnet50": "int8"}
SETTINGS = Settings(start="imagenet", epochs=10, learning_rate=6e-4, frozen_stages=2)
STEPS_PER_EPOCH = 320

_DEFAULT_POSITIONS = np.concatenate([slab.slice_positions for slab in DEFAULT_SLABS])
# Every plane is learnt, and those that are read by default twice as often.
TRAINING_POSITIONS = np.concatenate([PLANE_POSITIONS_MM[::2], _DEFAULT_POSITIONS])
VALIDATION_POSITIONS = _DEFAULT_POSITIONS[2::6]


def graded_slices(records: list[Record], folder: Path, positions: np.ndarray) -> list[GradedSlices]:
    planes = np.abs(positions[:, None] - PLANE_POSITIONS_MM).argmin(axis=1)
    return [
        GradedSlices(record.prepared(folder).suvr_image, positions, np.take(record.plane_grades, planes))
        for record in records
        if not record.refusal
    ]


def train(backbone: Any, data: Path, work: Path, out: Path) -> None:
    training, validation = (
        graded_slices(cohort(part, data, work), work / part, positions)
        for part, positions in (("training", TRAINING_POSITIONS), ("validation", VALIDATION_POSITIONS))
    )
    card = ModelCard(
        name=backbone,
        backbone=backbone,
        origin=ORIGIN,
        valid_ranges_mm=((PLANE_POSITIONS_MM[0].item(), PLANE_POSITIONS_MM[-1].item()),),
        storage=STORAGE[backbone],
        training={"data": "simulated amyloid PET, with a grade for each slice", "subjects": SIZES},
    )
    checkpoints = work / f"checkpoints-{backbone}"
    train_on_slices(
        training, validation, SETTINGS, steps_per_epoch=STEPS_PER_EPOCH, checkpoints=checkpoints, card=card, out=out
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
    parser.add_argument("--only", choices=("train", "test"))
    arguments = parser.parse_args()
    out = arguments.out or ATLAS_FILE.parent / "models" / arguments.backbone
    if arguments.only != "test":
        train(arguments.backbone, arguments.data, arguments.work, out)
    if arguments.only != "train":
        test(arguments.data, arguments.work, out)


if __name__ == "__main__":
    main()
