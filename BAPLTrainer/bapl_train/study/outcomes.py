"""The paper's measures of a cross-validation, and paired t-tests between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bapl.volume import Array
from bapl_train.study.paper import ANY_LOAD, F1, HIGH_LOAD, PATIENTS, PRECISION, RECALL, SLICES

FOLD_MEASURES = (SLICES, PATIENTS, ANY_LOAD, HIGH_LOAD)


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    labels: Array
    probabilities: Array
    """Of shape (scans, 11, 3)."""

    @property
    def slice_grades(self) -> Array:
        return self.probabilities.argmax(axis=2) + 1

    def percent(self, measure: str) -> float:
        given, labels = self.slice_grades, self.labels[:, None]
        hits = {
            SLICES: given == labels,
            PATIENTS: majority_vote(self.probabilities)[0] == self.labels,
            ANY_LOAD: (given >= 2) == (labels >= 2),
            HIGH_LOAD: (given == 3) == (labels == 3),
        }
        return 100 * float(hits[measure].mean())


@dataclass(frozen=True)
class Figure:
    percent: float | None
    deviation: float | None = None
    """The standard deviation over folds."""


@dataclass(frozen=True)
class PairedTest:
    difference: float
    """In percentage points, averaged over folds."""
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """None where the difference is the same in every fold, for which there is no t statistic."""


def majority_vote(probabilities: Array) -> tuple[Array, Array]:
    """Each scan's most frequent slice grade, and whether that was a tie, which the mean probability breaks."""
    votes = np.eye(3)[probabilities.argmax(axis=2)].sum(axis=1)
    leading = votes == votes.max(axis=1, keepdims=True)
    return np.where(leading, probabilities.mean(axis=1), -1).argmax(axis=1) + 1, leading.sum(axis=1) > 1


def figure(folds: Sequence[FoldOutcome], measure: str, grade: int | None = None) -> Figure:
    """Accuracies are averaged over folds. A grade's figures pool the folds, because one fold can lack the grade."""
    from sklearn.metrics import precision_recall_fscore_support

    if measure in FOLD_MEASURES:
        values = [fold.percent(measure) for fold in folds]
        return Figure(float(np.mean(values)), float(np.std(values, ddof=1)))
    given = np.concatenate([fold.slice_grades for fold in folds])
    labels = np.concatenate([fold.labels for fold in folds]).repeat(given.shape[1])
    scores = precision_recall_fscore_support(labels, given.ravel(), labels=[grade], average=None, zero_division=np.nan)
    share = float(scores[(PRECISION, RECALL, F1).index(measure)][0])
    return Figure(None if np.isnan(share) else 100 * share)


def paired_test(folds: Sequence[FoldOutcome], baseline: Sequence[FoldOutcome], measure: str) -> PairedTest:
    """Two-sided, with the 95 % interval of the difference."""
    from scipy.stats import ttest_1samp

    differences = [one.percent(measure) - other.percent(measure) for one, other in zip(folds, baseline, strict=True)]
    if np.allclose(differences, differences[0]):
        return PairedTest(differences[0])
    test = ttest_1samp(differences, 0)
    low, high = test.confidence_interval()
    return PairedTest(float(np.mean(differences)), float(low), float(high), float(test.pvalue))
