"""An evaluation as CSV: every figure, every scan and every slice."""

from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import Any

from bapl.tables import write_csv
from bapl_train.evaluation.evaluation import Evaluation
from bapl_train.evaluation.intervals import Estimate
from bapl_train.evaluation.methods import Method
from bapl_train.evaluation.metrics import TWO_CLASS_TASKS
from bapl_train.evaluation.predictions import Predictions

SHEET_FILES = _METRICS, _PATIENTS, _SLICES = "metrics.csv", "patients.csv", "slices.csv"
_PROBABILITIES = ("p1", "p2", "p3")


def write_sheets(folder: Path, evaluation: Evaluation) -> None:
    write_csv(
        folder / _METRICS,
        ("method", "unit", "metric", "of", "value", "low", "high"),
        (
            (method.key, unit, metric, of, *_rounded(astuple(estimate)))
            for method in evaluation.methods
            for unit, metric, of, estimate in _figures(method)
        ),
    )
    given = [f"{method.key}_grade" for method in evaluation.methods]
    write_csv(
        folder / _PATIENTS,
        ("scan", "subject", "fold", "label", *given, *_PROBABILITIES, "slab", "tracer", "suvr", "centiloid", "doubts"),
        _patient_rows(evaluation),
    )
    write_csv(
        folder / _SLICES,
        ("scan", "subject", "label", "slab", "deciding", "position_mm", "grade", *_PROBABILITIES),
        _slice_rows(evaluation.predictions),
    )


def _figures(method: Method) -> Iterator[tuple[str, str, str, Estimate]]:
    for unit, agreement in (("patient", method.patients), ("slice", method.slices)):
        if agreement:
            yield unit, "accuracy", "", agreement.accuracy
            yield unit, "weighted_kappa", "", agreement.kappa
            for grade, of_grade in agreement.grades.items():
                yield from ((unit, metric, f"BAPL {grade}", estimate) for metric, estimate in vars(of_grade).items())
                for given, count in enumerate(agreement.confusion[grade - 1].tolist(), start=1):
                    yield unit, "count", f"BAPL {grade} graded {given}", Estimate(count)
    for lowest, task in method.two_class.items():
        for metric in ("accuracy", "sensitivity", "specificity", "auc"):
            yield "patient", metric, TWO_CLASS_TASKS[lowest], getattr(task, metric)
    if method.calibration:
        yield "patient", "calibration_error", "", Estimate(method.calibration.expected_error)
        yield "patient", "brier_score", "", Estimate(method.calibration.brier)


def _patient_rows(evaluation: Evaluation) -> Iterator[tuple[Any, ...]]:
    predictions = evaluation.predictions
    for row, (scan, probabilities) in enumerate(zip(predictions.scans, predictions.scan_probabilities, strict=True)):
        yield (
            *(scan.name, scan.subject, int(predictions.folds[row]) + 1, scan.grade),
            *(int(method.grades[row]) for method in evaluation.methods),
            *_rounded(probabilities.tolist()),
            predictions.slabs[predictions.deciding[row]].name,
            *(scan.tracer, round(scan.suvr, 3), round(scan.centiloid, 1), " ".join(scan.doubts)),
        )


def _slice_rows(predictions: Predictions) -> Iterator[tuple[Any, ...]]:
    for scan, deciding, by_slab in zip(predictions.scans, predictions.deciding, predictions.probabilities, strict=True):
        for number, (slab, by_slice) in enumerate(zip(predictions.slabs, by_slab, strict=True)):
            for position, probabilities in zip(slab.slice_positions.tolist(), by_slice, strict=True):
                yield (
                    *(scan.name, scan.subject, scan.grade, slab.name, int(number == deciding), position),
                    *(int(probabilities.argmax()) + 1, *_rounded(probabilities.tolist())),
                )


def _rounded(values: Any) -> list[float | None]:
    return [None if value is None else round(value, 4) for value in values]
