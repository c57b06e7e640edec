"""The command line's form of `Settings`."""

import argparse
from dataclasses import fields
from typing import Any

from bapl_train.training.settings import AUGMENTATIONS, BACKBONES, Settings


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """The choices that the paper compares."""
    add = parser.add_argument_group("method").add_argument
    add("--backbone", type=str.lower, choices=BACKBONES, help="default: the start's, or densenet121")
    add(
        "--lambda",
        dest="centre_weight",
        type=float,
        metavar="X",
        help=f"weight of the centre loss; 0 is plain cross-entropy (default: {Settings.centre_weight})",
    )
    add(
        "--alpha",
        dest="centre_rate",
        type=float,
        metavar="X",
        help=f"rate at which the centres move (default: {Settings.centre_rate})",
    )
    add("--augmentation", type=str.lower, choices=AUGMENTATIONS, help=f"default: {Settings.augmentation}")
    add("--plane", type=str.lower, choices=("coronal", "axial"), help=f"default: {Settings.plane}")
    add(
        "--slab", help="train on one slab: hippocampus (the paper's), frontal, posterior or a position (default: three)"
    )


def add_run_arguments(parser: argparse.ArgumentParser, default_start: str = "the bundled model, else imagenet") -> None:
    """The choices that a study holds fixed."""
    note = "Where there are two defaults, the first is for a start that already reads the slabs."
    add = parser.add_argument_group("run", note).add_argument
    add("--start", help=f"a model, a file of weights, imagenet or random (default: {default_start})")
    add("--epochs", type=int, metavar="N", help="default: 4 or 20")
    add("--batch-size", type=int, metavar="N", help=f"default: {Settings.batch_size}")
    add("--learning-rate", type=float, metavar="X", help="default: 0.00005 or 0.0003, and a third of that for vgg19")
    add(
        "--frozen-stages",
        type=int,
        metavar="N",
        help="how many of the five stages keep their weights (default: 2 or 0)",
    )
    add(
        "--size",
        dest="working_size",
        type=int,
        metavar="PIXELS",
        help="224 is the paper's (default: the model's or 128)",
    )
    add("--seed", type=int, metavar="N", help=f"for the splits and the batches (default: {Settings.seed})")
    add("--device", choices=("auto", "cpu", "cuda"), help=f"default: {Settings.device}")


def settings_from(arguments: argparse.Namespace, **overrides: Any) -> Settings:
    given = {field.name: getattr(arguments, field.name, None) for field in fields(Settings)}
    return Settings(**{name: value for name, value in given.items() if value is not None} | overrides)
