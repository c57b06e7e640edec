"""From a table of graded scans to a model folder with its report."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bapl.errors import BaplError
from bapl.network import Model, ModelCard
from bapl.network.folder import write_card
from bapl.progress import Progress
from bapl_train.cohort import Cohort, LeftOut, Split, check_splittable, make_splits, prepare, read_labels, split_off
from bapl_train.cohort.arguments import print_left_out, protect_labels
from bapl_train.cohort.splits import VALIDATION_SHARE
from bapl_train.evaluation import (
    REPORT_FILE,
    Epoch,
    Evaluation,
    Predictions,
    pool,
    predict,
    seen_warnings,
    write_report,
)
from bapl_train.evaluation.sheets import SHEET_FILES
from bapl_train.training.output import check_output, claimed, publish
from bapl_train.training.settings import Settings
from bapl_train.training.starts import find_start


@dataclass(frozen=True, eq=False)
class Trained:
    folder: Path
    """Give this to `bapl.score` as its model."""
    card: ModelCard
    evaluation: Evaluation
    left_out: tuple[LeftOut, ...]

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE


def retrain(
    labels: Path,
    out: Path,
    settings: Settings,
    *,
    folds: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    cache: Path | None = None,
    workers: int | None = None,
) -> Trained:
    """Everything that can be found wrong quickly is looked at before the scans are prepared."""
    check_output(out, overwrite=overwrite)
    protect_labels(labels, out, SHEET_FILES)
    labelled = read_labels(labels)
    check_splittable(labelled, folds)
    settings = settings.resolved()
    start = find_start(settings.start, settings.backbone)
    if start.model and start.model.folder == out.resolve():
        raise BaplError("A model cannot be replaced by a run that starts from it. Choose another output folder.")
    for package in ("sklearn", "matplotlib"):  # the report's, which would otherwise be missed only at the end
        importlib.import_module(package)
    from bapl_train.training.initial import initial_network

    initial_network(start, settings.seed)

    with claimed(out, overwrite=overwrite) as work:
        cohort = prepare(labelled, cache or out / "cache", workers=workers)
        print_left_out(cohort)
        splits = make_splits(cohort.scans, folds, settings.seed)
        if folds:  # the folds only measure; the model that is kept learns from every subject
            splits.append(Split(*split_off(cohort.scans, VALIDATION_SHARE, settings.seed), test=()))
        model, predictions, curves = _train_all(splits, settings, work, name or out.resolve().name)
        evaluation = _report(model, predictions, curves, start.model, cohort, settings)
        tested = f"{folds}-fold cross-validation" if folds else "held-out subjects"
        card = replace(model.card, results={"tested_on": tested, **evaluation.headline()})
        write_card(model.folder, card)
        publish(model.folder, out)
    return Trained(out, card, evaluation, cohort.left_out)


def _train_all(
    splits: Sequence[Split], settings: Settings, work: Path, name: str
) -> tuple[Model, Predictions, list[Sequence[Epoch]]]:
    """The last split's model, and the test predictions and learning curves of all that have test subjects."""
    from bapl_train.training.folds import steps_per_epoch, train_split

    assert settings.epochs
    steps = [settings.epochs * steps_per_epoch(split, settings) for split in splits]
    predictions: list[Predictions] = []
    curves: list[Sequence[Epoch]] = []
    for number, split in enumerate(splits):
        task = "Training" if len(splits) == 1 else f"Training network {number + 1} of {len(splits)}"

        def progress(_: int, done: int, task: str = task, before: int = sum(steps[:number])) -> Progress:
            return Progress(task, sum(steps), before + done)

        model, fitted = train_split(split, settings, work, name, progress)
        if split.test:
            predictions.append(predict(model, split.test, device=settings.device))
            curves.append(fitted.history)
    return model, pool(predictions), curves


def _report(
    model: Model,
    predictions: Predictions,
    curves: Sequence[Sequence[Epoch]],
    start: Model | None,
    cohort: Cohort,
    settings: Settings,
) -> Evaluation:
    starting, warnings = None, []
    if start:
        slabs = settings.slabs if all(map(start.card.covers, settings.slabs)) else None
        starting = predict(start, predictions.scans, slabs, settings.device, quiet=False)
        warnings = seen_warnings(start.card, starting)
    print("Writing the report", file=sys.stderr, flush=True)
    return write_report(
        model.folder,
        predictions,
        model_name=model.card.name,
        origin=model.card.origin,
        starting=starting,
        starting_name=start.card.name if start else "",
        curves=curves,
        left_out=cohort.left_out,
        warnings=warnings,
    )
