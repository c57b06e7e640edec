"""95 % intervals that count subjects, because the slices and scans of one subject are not independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bapl.volume import Array

RESAMPLES = 2000
_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """`value` is None where it is undefined, such as the recall of a grade that nobody has."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def proportion(hits: Array, subjects: Array) -> Estimate:
    """The mean of `hits`, one row to a scan, with Wilson's interval as if a subject's rows were all alike."""
    if not len(hits):
        return Estimate()
    share = float(np.mean(hits))
    sizes = np.bincount(subjects)
    pull = _Z**2 * float((sizes**2).sum() / sizes.sum() ** 2)  # z squared over Kish's effective sample size
    centre = (share + pull / 2) / (1 + pull)
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(share, max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0))


def bootstrap(statistic: Callable[[Array], Array], subjects: Array) -> Estimate:
    """Resample whole subjects. `statistic` maps weights (resamples, scans) to values, NaN where undefined."""
    count = int(subjects.max()) + 1
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, subjects]
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(statistic(np.ones((1, len(subjects))))[0])
        resampled = statistic(weights.astype(float))
    if np.isnan(value):
        return Estimate()
    low, high = np.nanpercentile(resampled, (2.5, 97.5))
    # Resampling a faultless cohort gives only faultless ones, which is no evidence of certainty.
    return Estimate(value) if np.isclose(low, high) else Estimate(value, float(low), float(high))
