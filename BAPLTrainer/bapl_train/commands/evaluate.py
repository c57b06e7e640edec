"""`bapl evaluate`: how well a model agrees with a site's own reads."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bapl.errors import BaplError
from bapl_train.cohort.arguments import add_cohort_arguments, cohort_from, protect_labels

if TYPE_CHECKING:
    from bapl.network import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    parser.add_argument("--model", metavar="NAME_OR_PATH", help="densenet121 (default), resnet50 or a model folder")
    parser.add_argument(
        "--start",
        metavar="NAME_OR_PATH",
        help="the starting model to set beside it (default: the bundled model that it was trained from, if any)",
    )
    parser.add_argument("--slab", help="frontal, hippocampus, posterior or an MNI position (default: the model's own)")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(arguments: argparse.Namespace) -> int:
    from bapl.network import load_model
    from bapl.network.card import CARD_FILE
    from bapl_train.evaluation import REPORT_FILE, predict, seen_warnings, write_report
    from bapl_train.evaluation.sheets import SHEET_FILES

    out: Path = arguments.out
    if (out / CARD_FILE).exists():
        raise BaplError(f"{out} holds a model and the report on its training. Give another folder as --out.")
    protect_labels(arguments.labels, out, SHEET_FILES)
    model = load_model(arguments.model)
    start = load_model(arguments.start) if arguments.start else _bundled_start(model)
    slabs = {one: one.choose_slabs(arguments.slab) for one in (model, start) if one}
    for one in slabs:
        one.warm_up(arguments.device)
    import_module("bapl_train.evaluation.figures")  # like a bad model, a missing extra should not wait for the scans

    cohort = cohort_from(arguments)
    predictions = {one: predict(one, cohort.scans, slabs[one], arguments.device, quiet=False) for one in slabs}
    evaluation = write_report(
        out,
        predictions[model],
        model_name=model.card.name,
        origin=model.card.origin,
        starting=predictions[start] if start else None,
        starting_name=start.card.name if start else "",
        left_out=cohort.left_out,
        warnings=[warning for one in predictions for warning in seen_warnings(one.card, predictions[one])],
    )
    print(f"{evaluation.summary()}\nReport: {out / REPORT_FILE}")
    return 0


def _bundled_start(model: "Model") -> "Model | None":
    from bapl.network import bundled_models, load_model

    start = model.card.training.get("starting_model") or {}
    return next((one for one in map(load_model, bundled_models()) if one.summary.sha256 == start.get("sha256")), None)
