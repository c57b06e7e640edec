from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bapl.errors import BaplError
from bapl_train.cohort import cohort_digest, make_splits
from support.prepared import a_scan, scans_graded


def subjects(scans):
    return {scan.subject for scan in scans}


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    repeats=st.lists(st.tuples(st.integers(0, 15), st.integers(1, 3)), max_size=30),
    folds=st.sampled_from([None, 2, 3, 8]),
    seed=st.integers(0, 99),
)
def test_every_scan_lies_in_one_part_and_no_subject_in_two(repeats, folds, seed):
    scans = scans_graded([1, 1, 2, 3] * 4)
    scans += [a_scan(100 + number, grade, subject=f"P{who}") for number, (who, grade) in enumerate(repeats)]
    splits = make_splits(scans, folds, seed)
    for split in splits:
        parts = (split.train, split.validation, split.test)
        assert Counter(sum(parts, ())) == Counter(scans)
        assert all(parts)
        assert sum(len(subjects(part)) for part in parts) == len(subjects(scans))
    if folds:
        assert Counter(scan for split in splits for scan in split.test) == Counter(scans)


def test_the_papers_cohort_gives_the_papers_folds():
    for split in make_splits(scans_graded([1] * 184 + [2] * 48 + [3] * 144), 8):
        assert Counter(scan.grade for scan in split.test) == {1: 23, 2: 6, 3: 18}


@pytest.mark.parametrize("counts", [(4, 4, 4), (6, 2, 4), (10, 1, 1), (6, 0, 6), (0, 3, 9)])
def test_a_dozen_scans_keep_every_grade_in_training(counts):
    scans = scans_graded([grade for grade, count in enumerate(counts, 1) for _ in range(count)])
    [split] = make_splits(scans)
    assert {scan.grade for scan in split.train} == {scan.grade for scan in scans}
    assert len(split.train) > len(split.test) > 0
    assert split.validation


def test_a_dozen_scans_can_be_cross_validated_in_eight_folds():
    assert sorted(len(split.test) for split in make_splits(scans_graded([1, 1, 2, 3] * 3), 8)) == [1] * 4 + [2] * 4


def test_order_and_names_change_no_split_and_the_seed_does():
    scans = scans_graded([1, 2, 3] * 10)
    renamed = [replace(scan, name="x", subject=f"Q{number}") for number, scan in enumerate(reversed(scans))]

    def tested(some, seed):
        return [[scan.sha256 for scan in split.test] for split in make_splits(some, 4, seed)]

    assert tested(scans, 0) == tested(renamed, 0) != tested(scans, 1)
    assert cohort_digest(scans) == cohort_digest(renamed)


@pytest.mark.parametrize("change", [{"grade": 3}, {"subject": "P1"}])
def test_a_corrected_label_changes_the_cohorts_digest(change):
    first, *others = scans_graded([1, 2, 3])
    assert cohort_digest([replace(first, **change), *others]) != cohort_digest([first, *others])


@pytest.mark.parametrize(
    ("grades", "folds", "cause"),
    [
        ([], None, "no usable scan"),
        ([3] * 20, None, "Every usable scan is BAPL 3"),
        ([1, 1, 3, 3], None, "too few subjects"),
        ([1, 3] * 6, 1, "from 2 to the number of subjects, 12"),
        ([1, 3] * 6, 13, "from 2 to the number of subjects, 12"),
    ],
)
def test_a_cohort_that_cannot_be_split_names_the_cause(grades, folds, cause):
    with pytest.raises(BaplError, match=cause):
        make_splits(scans_graded(grades), folds)
