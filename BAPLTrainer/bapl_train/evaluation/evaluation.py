"""A model measured on graded scans, beside the other methods on the same patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bapl.tracers import BAPL_TRACER
from bapl_train.cohort import GRADES
from bapl_train.evaluation.intervals import Estimate
from bapl_train.evaluation.methods import Method, network_method, plain_methods
from bapl_train.evaluation.predictions import Predictions

FEW_SUBJECTS = 100
FEW_OF_A_GRADE = 10
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    """The subjects on whom the model did better and worse than another method, and the exact sign test of that."""

    other: Method
    better: int
    worse: int
    p: float

    @property
    def verdict(self) -> str:
        if self.p >= SIGNIFICANCE:
            return "no difference shown"
        return "this model is better" if self.better > self.worse else "this model is worse"


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictions: Predictions
    methods: tuple[Method, ...]
    """The model comes first."""
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]

    @property
    def model(self) -> Method:
        return self.methods[0]

    @property
    def subject_count(self) -> int:
        return int(self.predictions.subjects.max()) + 1

    def headline(self) -> dict[str, Any]:
        """The main figures, for a model's card. It holds nothing about any one patient."""
        return {
            "scans": len(self.predictions.scans),
            "subjects": self.subject_count,
            "scans_by_grade": self.model.patients.confusion.sum(axis=1).tolist(),
            "slabs": [slab.name for slab in self.predictions.slabs],
            **{method.key: _headline(method) for method in self.methods},
        }

    def summary(self) -> str:
        lines = [f"{len(self.predictions.scans)} scans of {self.subject_count} subjects. Accuracy (95 % interval):"]
        for method, comparison in zip(self.methods, (None, *self.comparisons), strict=True):
            verdict = f"{comparison.verdict}, p {format_p(comparison.p)}" if comparison else ""
            lines.append(f"  {method.title:<24}{format_percent(method.patients.accuracy):<26}{verdict}".rstrip())
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])


def evaluate(predictions: Predictions, starting: Predictions | None = None, warnings: Sequence[str] = ()) -> Evaluation:
    """`starting` must hold the same scans, in any order."""
    model = network_method("model", predictions)
    others = [network_method("starting", starting.of(predictions.scans))] if starting else []
    others += plain_methods(predictions)
    comparisons = tuple(_compare(predictions, model, other) for other in others)
    return Evaluation(predictions, (model, *others), comparisons, (*warnings, *_cautions(predictions, model)))


def format_percent(estimate: Estimate) -> str:
    if estimate.value is None:
        return "undefined"
    interval = (
        f" ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"
        if estimate.high and estimate.low is not None
        else ""
    )
    return f"{100 * estimate.value:.1f} %{interval}"


def format_p(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"


def _compare(cohort: Predictions, model: Method, other: Method) -> Comparison:
    from scipy.special import bdtr

    gains = (model.grades == cohort.true_grades).astype(int) - (other.grades == cohort.true_grades)
    by_subject = np.bincount(cohort.subjects, weights=gains)
    better, worse = int((by_subject > 0).sum()), int((by_subject < 0).sum())
    return Comparison(other, better, worse, min(1.0, 2 * float(bdtr(min(better, worse), better + worse, 0.5))))


def _cautions(cohort: Predictions, model: Method) -> list[str]:
    cautions = []
    if (subjects := len(set(cohort.subjects))) < FEW_SUBJECTS:
        accuracy = model.patients.accuracy
        cautions.append(
            f"Figures from {subjects} subject{'s' * (subjects > 1)} mean little. One scan moves the accuracy by "
            f"{100 / len(cohort.scans):.0f} points, and the true accuracy could lie anywhere from "
            f"{100 * (accuracy.low or 0):.0f} to {100 * (accuracy.high or 1):.0f} %."
        )
    counts = {grade: len({scan.subject for scan in cohort.scans if scan.grade == grade}) for grade in GRADES}
    if missing := [f"BAPL {grade}" for grade, count in counts.items() if count == 0]:
        cautions.append(f"No scan is labelled {' or '.join(missing)}, so nothing here shows that the model finds it.")
    if rare := [f"BAPL {grade} ({count})" for grade, count in counts.items() if 0 < count < FEW_OF_A_GRADE]:
        cautions.append(f"Too few subjects to judge a grade's precision and recall: {', '.join(rare)}.")
    if others := sum(scan.tracer != BAPL_TRACER for scan in cohort.scans):
        cautions.append(f"BAPL is defined for florbetaben, and {others} of these scans used another tracer.")
    return cautions


def _headline(method: Method) -> dict[str, Any]:
    def rounded(value: float | None) -> float | None:
        return None if value is None else round(value, 4)

    accuracy = method.patients.accuracy
    figures = {
        "accuracy": rounded(accuracy.value),
        "accuracy_interval": [rounded(accuracy.low), rounded(accuracy.high)],
        "weighted_kappa": rounded(method.patients.kappa.value),
        "recall": [rounded(grade.recall.value) for grade in method.patients.grades.values()],
        "f1": [rounded(grade.f1.value) for grade in method.patients.grades.values()],
        "confusion": method.patients.confusion.tolist(),
        "accuracy_1_against_23": rounded(method.two_class[2].accuracy.value),
        "auc_1_against_23": rounded(method.two_class[2].auc.value),
        "auc_12_against_3": rounded(method.two_class[3].auc.value),
    }
    if method.slices and method.calibration:
        figures["slice_accuracy"] = rounded(method.slices.accuracy.value)
        figures["calibration_error"] = rounded(method.calibration.expected_error)
    return figures
