"""Graded scans, from a user's labels to splits of normalised images.

>>> cohort = prepare(read_labels("labels.csv"), "out/cache")
>>> splits = make_splits(cohort.scans, folds=8)
"""

from bapl_train.cohort.labels import read_labels
from bapl_train.cohort.preparation import prepare
from bapl_train.cohort.scans import GRADES, Cohort, LabelledScan, LeftOut, PreparedScan, cohort_digest, seen_digests
from bapl_train.cohort.splits import Split, check_splittable, make_splits, split_off

__all__ = [
    "GRADES",
    "Cohort",
    "LabelledScan",
    "LeftOut",
    "PreparedScan",
    "Split",
    "check_splittable",
    "cohort_digest",
    "make_splits",
    "prepare",
    "read_labels",
    "seen_digests",
    "split_off",
]
