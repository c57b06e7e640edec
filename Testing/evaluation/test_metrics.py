import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from bapl.slabs import DEFAULT_SLABS
from bapl_train.evaluation import evaluate, pool, predict_with
from bapl_train.evaluation.intervals import Estimate, proportion
from support.prepared import a_scan, predictions_giving, probabilities_of, scans_graded


@pytest.fixture(scope="module")
def noisy():
    random = np.random.default_rng(1)
    labels = random.integers(1, 4, 60)
    leaning = 1.5 * np.eye(3)[labels - 1, None] + random.normal(0, 1, (60, 1, 3)) + random.normal(0, 0.5, (60, 11, 3))
    probabilities = np.exp(leaning) / np.exp(leaning).sum(axis=2, keepdims=True)
    return replace(predictions_giving(scans_graded(labels), labels), probabilities=probabilities[:, None])


def test_the_figures_are_scikit_learns(noisy):
    model = evaluate(noisy).model
    slice_grades = noisy.probabilities.argmax(axis=3).ravel() + 1
    for ours, labels, given in (
        (model.patients, noisy.true_grades, noisy.grades),
        (model.slices, noisy.true_grades.repeat(11), slice_grades),
    ):
        assert 0.5 < ours.accuracy.value == reference.accuracy_score(labels, given) < 0.9
        assert (ours.confusion == reference.confusion_matrix(labels, given)).all()
        assert ours.kappa.value == pytest.approx(reference.cohen_kappa_score(labels, given, weights="quadratic"))
        by_grade = [(one.precision.value, one.recall.value, one.f1.value) for one in ours.grades.values()]
        assert np.allclose(
            np.transpose(by_grade), reference.precision_recall_fscore_support(labels, given, average=None)[:3]
        )
    mean = noisy.probabilities.mean(axis=(1, 2))
    assert model.two_class[2].auc.value == pytest.approx(reference.roc_auc_score(noisy.true_grades > 1, -mean[:, 0]))
    assert model.two_class[3].auc.value == pytest.approx(reference.roc_auc_score(noisy.true_grades > 2, mean[:, 2]))
    assert model.two_class[2].specificity.value == reference.recall_score(noisy.true_grades == 1, noisy.grades == 1)


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (7, 10), (12, 12)])
def test_independent_patients_get_wilsons_interval(hits, count):
    estimate = proportion(np.arange(count) < hits, np.arange(count))
    assert (estimate.low, estimate.high) == pytest.approx(stats.binomtest(hits, count).proportion_ci(method="wilson"))


def test_slices_and_repeat_scans_do_not_narrow_an_interval():
    labels, given = [1, 2, 3] * 4, [1, 2, 3] * 3 + [2, 3, 1]
    once = evaluate(predictions_giving(scans_graded(labels), given)).model
    repeats = [a_scan(number, grade, subject=f"P{number % 12}") for number, grade in enumerate(labels * 5)]
    five_times = evaluate(predictions_giving(repeats, given * 5)).model
    for other in (once.slices, five_times.patients, five_times.slices):
        assert vars(other.accuracy) == pytest.approx(vars(once.patients.accuracy))
        assert vars(other.kappa) == pytest.approx(vars(once.patients.kappa))


def test_the_slice_interval_covers_the_truth_when_slices_go_together():
    random = np.random.default_rng(0)
    cohorts = random.random((400, 15, 11)) < random.beta(0.8, 0.2, (400, 15, 1))
    intervals = [proportion(hits, np.arange(15)) for hits in cohorts]
    assert np.mean([one.low <= 0.8 <= one.high for one in intervals]) >= 0.95


def test_a_faultless_dozen_does_not_look_certain():
    labels = [1, 2, 3] * 4
    evaluation = evaluate(predictions_giving(scans_graded(labels), labels))
    assert evaluation.model.patients.kappa == Estimate(1.0)
    assert "Figures from 12 subjects mean little" in evaluation.summary()
    assert "anywhere from 76 to 100 %" in evaluation.summary()


def test_a_large_cohort_gets_no_warning():
    labels = [1, 2, 3] * 40
    assert evaluate(predictions_giving(scans_graded(labels), labels)).warnings == ()


def test_a_missing_grade_leaves_its_figures_undefined():
    evaluation = evaluate(predictions_giving(scans_graded([1, 1, 1]), [1, 1, 2]))
    headline = json.loads(json.dumps(evaluation.headline(), allow_nan=False))["model"]
    assert headline["recall"] == [0.6667, None, None]
    assert headline["auc_1_against_23"] is None
    assert any("No scan is labelled BAPL 2 or BAPL 3" in warning for warning in evaluation.warnings)


def test_calibration_compares_confidence_with_accuracy():
    calibration = evaluate(predictions_giving(scans_graded([1, 1, 3, 3]), [1, 1, 3, 1], 0.96)).model.calibration
    assert calibration.expected_error == pytest.approx(0.96 - 0.75)
    assert calibration.brier == pytest.approx((3 * (0.04**2 + 2 * 0.02**2) + 0.96**2 + 0.98**2 + 0.02**2) / 4)


def test_the_plain_rules_use_the_published_thresholds_and_the_highest_region():
    readings = [(9.9, 2), (10, 1), (30, 3), (30.1, 1)]
    scans = [a_scan(number, 1, centiloid=value, score=score) for number, (value, score) in enumerate(readings)]
    grades = {method.key: method.grades.tolist() for method in evaluate(predictions_giving(scans, [1] * 4)).methods}
    assert (grades["centiloid"], grades["regions"]) == ([1, 2, 2, 3], [2, 1, 3, 1])


def test_the_starting_model_is_compared_patient_by_patient_in_any_order():
    scans = scans_graded([1] * 10 + [3] * 10)
    model, starting = [2] + [1] * 9 + [3] * 10, [1] * 10 + [2] * 9 + [3]
    evaluation = evaluate(predictions_giving(scans, model), predictions_giving(scans[::-1], starting[::-1]))
    against_start, against_centiloid, _ = evaluation.comparisons
    assert (against_start.better, against_start.worse) == (9, 1)
    assert against_start.p == pytest.approx(stats.binomtest(1, 10).pvalue)
    assert (against_start.verdict, against_centiloid.verdict) == ("this model is better", "no difference shown")


def test_the_highest_slab_gives_the_grade_the_slices_and_the_features(tmp_path):
    by_slice = np.repeat([1, 1, 2], 11)
    by_slice[-1] = 3

    def read(slices):
        assert slices.shape == (33, 224, 224)
        return probabilities_of(by_slice), np.arange(33.0)[:, None]

    predictions = predict_with(read, scans_graded([2], tmp_path), DEFAULT_SLABS)
    assert (predictions.grades.tolist(), predictions.deciding.tolist()) == ([2], [2])
    assert predictions.features.ravel().tolist() == list(range(22, 33))
    assert evaluate(predictions).model.slices.accuracy.value == 10 / 11


def test_pooled_folds_remember_which_network_read_each_scan():
    scans = scans_graded([1, 2, 3])
    pooled = pool([predictions_giving(scans[:2], [1, 1]), predictions_giving(scans[2:], [3])])
    assert (pooled.folds.tolist(), pooled.grades.tolist()) == ([0, 0, 1], [1, 1, 3])
