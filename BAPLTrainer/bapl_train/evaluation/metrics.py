"""How well one set of grades agrees with the labels."""

from dataclasses import dataclass

import numpy as np

from bapl.volume import Array
from bapl_train.cohort import GRADES
from bapl_train.evaluation.intervals import Estimate, bootstrap, proportion

TWO_CLASS_TASKS = {2: "BAPL 1 against 2 and 3", 3: "BAPL 1 and 2 against 3"}
"""By the lowest grade that counts as positive."""
CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class GradeMetrics:
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True, eq=False)
class Agreement:
    confusion: Array
    """Counts indexed [label - 1, given grade - 1]."""
    accuracy: Estimate
    kappa: Estimate
    """With quadratic weights."""
    grades: dict[int, GradeMetrics]


@dataclass(frozen=True, eq=False)
class TwoClass:
    accuracy: Estimate
    sensitivity: Estimate
    specificity: Estimate
    auc: Estimate
    roc: tuple[Array, Array] | None
    """False and true positive rates; None unless both classes are present."""


@dataclass(frozen=True)
class ConfidenceBin:
    scans: int
    confidence: float
    accuracy: Estimate


@dataclass(frozen=True)
class Calibration:
    bins: tuple[ConfidenceBin, ...]
    expected_error: float
    brier: float


def agreement(labels: Array, given: Array, subjects: Array) -> Agreement:
    """`given` has one grade for each scan, or a row of them for its slices."""
    given = given.reshape(len(labels), -1)
    cells = np.eye(3)[labels - 1][:, :, None] * np.eye(3)[given - 1].sum(axis=1)[:, None, :]

    def from_confusion(weights: Array) -> Array:
        return np.tensordot(weights, cells, axes=1)

    slice_labels, slice_subjects = (np.broadcast_to(one[:, None], given.shape) for one in (labels, subjects))
    correct = given == slice_labels

    def of_grade(grade: int) -> GradeMetrics:
        called, labelled = given == grade, slice_labels == grade
        return GradeMetrics(
            proportion(correct[called], slice_subjects[called]),
            proportion(correct[labelled], slice_subjects[labelled]),
            bootstrap(lambda weights: _f1(from_confusion(weights), grade - 1), subjects),
        )

    return Agreement(
        cells.sum(axis=0).astype(int),
        proportion(correct, subjects),
        bootstrap(lambda weights: _kappa(from_confusion(weights)), subjects),
        {grade: of_grade(grade) for grade in GRADES},
    )


def two_class(positive: Array, called: Array, scores: Array, subjects: Array) -> TwoClass:
    from sklearn.metrics import roc_curve

    outranks = (np.sign(scores[positive, None] - scores[~positive]) + 1) / 2

    def auc(weights: Array) -> Array:
        positives, negatives = weights[:, positive], weights[:, ~positive]
        return (positives @ outranks * negatives).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))

    return TwoClass(
        proportion(called == positive, subjects),
        proportion(called[positive], subjects[positive]),
        proportion(~called[~positive], subjects[~positive]),
        bootstrap(auc, subjects),
        roc_curve(positive, scores)[:2] if outranks.size else None,
    )


def calibration(labels: Array, given: Array, probabilities: Array, subjects: Array) -> Calibration:
    """How the probability shown for the given grade compares with how often that grade is right."""
    confidence, correct = probabilities[np.arange(len(given)), given - 1], given == labels
    bin_of = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    members = [bin_of == number for number in np.unique(bin_of)]
    return Calibration(
        tuple(
            ConfidenceBin(
                int(inside.sum()), float(confidence[inside].mean()), proportion(correct[inside], subjects[inside])
            )
            for inside in members
        ),
        float(sum(abs((confidence - correct)[inside].sum()) for inside in members) / len(labels)),
        float(((probabilities - np.eye(3)[labels - 1]) ** 2).sum(axis=1).mean()),
    )


# These two take a stack of confusion matrices: scikit-learn's, called once a resample, would take minutes.
def _f1(confusions: Array, index: int) -> Array:
    return 2 * confusions[:, index, index] / (confusions[:, index].sum(axis=1) + confusions[:, :, index].sum(axis=1))


def _kappa(confusions: Array) -> Array:
    penalties = np.subtract.outer(GRADES, GRADES) ** 2
    by_chance = np.einsum("ri,ij,rj->r", confusions.sum(axis=2), penalties, confusions.sum(axis=1))
    return 1 - (confusions * penalties).sum(axis=(1, 2)) * confusions.sum(axis=(1, 2)) / by_chance
