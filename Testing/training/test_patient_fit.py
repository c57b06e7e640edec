import numpy as np
import pytest

pytest.importorskip("torch")

from bapl_train.training.patient_fit import fit_to_patients

# One feature, the uptake, with the borders between the grades at 1 and 2.
WEIGHT, BIAS = np.float32([[0], [6], [12]]), np.float32([0, -6, -18])


def patients(count, borders, seed):
    """Three slabs each. The highest gives the grade."""
    uptake = 3.5 * np.random.default_rng(seed).random((count, 3, 1)) ** 3
    return uptake, 1 + np.searchsorted(borders, uptake.max(axis=(1, 2)))


def accuracy(weight, bias, features, grades):
    return np.mean((features @ weight.T + bias).argmax(axis=2).max(axis=1) + 1 == grades)


@pytest.mark.parametrize(("borders", "before"), [((1.5, 2.6), (0, 0.75)), ((1, 2), (1, 1))], ids=["cautious", "alike"])
def test_the_borders_go_where_a_sites_readers_draw_them(borders, before):
    unseen = patients(1000, borders, seed=1)
    assert before[0] <= accuracy(WEIGHT, BIAS, *unseen) <= before[1]
    assert accuracy(*fit_to_patients(WEIGHT, BIAS, *patients(60, borders, seed=0)), *unseen) > 0.92


def test_a_grade_that_a_site_lacks_is_still_given():
    features, grades = patients(60, (1, 2), seed=0)
    fitted = fit_to_patients(WEIGHT, BIAS, features[grades < 3], grades[grades < 3])
    assert accuracy(*fitted, features[grades == 3], grades[grades == 3]) > 0.7
