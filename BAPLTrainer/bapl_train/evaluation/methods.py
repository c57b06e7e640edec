"""The ways of grading that an evaluation sets side by side: networks, and two plain rules on SUVR."""

from dataclasses import dataclass

import numpy as np

from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE
from bapl.volume import Array
from bapl_train.evaluation import metrics
from bapl_train.evaluation.predictions import Predictions

TITLES = {
    "model": "This model",
    "starting": "Starting model",
    "centiloid": "Centiloid thresholds",
    "regions": "Highest regional score",
}


@dataclass(frozen=True, eq=False)
class Method:
    key: str
    grades: Array
    patients: metrics.Agreement
    two_class: dict[int, metrics.TwoClass]
    """By the lowest grade that counts as positive."""
    slices: metrics.Agreement | None = None
    calibration: metrics.Calibration | None = None

    @property
    def title(self) -> str:
        return TITLES[self.key]


def network_method(key: str, predictions: Predictions) -> Method:
    labels, subjects, grades = predictions.true_grades, predictions.subjects, predictions.grades
    probabilities = predictions.scan_probabilities.astype(float)
    scores = {lowest: probabilities[:, lowest - 1 :].sum(axis=1) for lowest in metrics.TWO_CLASS_TASKS}
    return Method(
        key,
        grades,
        *_by_patient(predictions, grades, scores),
        metrics.agreement(labels, predictions.slice_probabilities.argmax(axis=2) + 1, subjects),
        metrics.calibration(labels, grades, probabilities, subjects),
    )


def plain_methods(cohort: Predictions) -> list[Method]:
    """Neither rule is fitted to the cohort."""
    centiloid = np.array([scan.centiloid for scan in cohort.scans])
    by_centiloid = 1 + (centiloid >= CENTILOID_NEGATIVE_BELOW) + (centiloid > CENTILOID_POSITIVE_ABOVE)
    by_regions = np.array([max(region.score for region in scan.regions) for scan in cohort.scans])
    extent = np.array([max(region.score + region.raised_share for region in scan.regions) for scan in cohort.scans])
    return [
        Method(key, grades, *_by_patient(cohort, grades, dict.fromkeys(metrics.TWO_CLASS_TASKS, score)))
        for key, grades, score in (("centiloid", by_centiloid, centiloid), ("regions", by_regions, extent))
    ]


def _by_patient(
    cohort: Predictions, grades: Array, scores: dict[int, Array]
) -> tuple[metrics.Agreement, dict[int, metrics.TwoClass]]:
    labels, subjects = cohort.true_grades, cohort.subjects
    return metrics.agreement(labels, grades, subjects), {
        lowest: metrics.two_class(labels >= lowest, grades >= lowest, score, subjects)
        for lowest, score in scores.items()
    }
