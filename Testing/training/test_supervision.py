import tracemalloc

import numpy as np
import pytest

from bapl.slabs import DEFAULT_SLABS
from bapl_train.training.supervision import GradedSlices, PatientSupervision, SliceSupervision, slab_grades
from support.prepared import probabilities_of, scans_graded


@pytest.mark.parametrize(
    ("read_as", "patient", "labels"),
    [
        ([3, 2, 1], 1, [1, 1, 1]),
        ([1, 2, 1], 3, [1, 3, 1]),
        ([2, 1, 3], 3, [2, 1, 3]),
        ([3, 1, 3], 2, [2, 1, 2]),
    ],
)
def test_the_highest_slab_takes_the_patients_grade_and_no_slab_exceeds_it(read_as, patient, labels):
    assert slab_grades(probabilities_of([read_as]), np.array([patient])).tolist() == [labels]


def test_a_positive_patient_read_as_negative_teaches_the_most_suspicious_slab():
    readings = np.array([[[0.9, 0.1, 0], [0.8, 0.1, 0.1], [0.6, 0.3, 0.1]]])
    assert slab_grades(readings, np.array([2])).tolist() == [[1, 1, 2]]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """The last one is bright only at the back of the head."""
    scans = scans_graded([1, 1, 1, 3], tmp_path_factory.mktemp("scans"))
    image = np.load(scans[-1].image_path)
    image[:, 45:] = 0.6
    np.save(scans[-1].image_path, image)
    return scans


def by_brightness(images):
    return np.where(images.mean(axis=(1, 2))[:, None] > 0.5, [0, 0, 5], [5, 0, 0])


def test_only_the_slab_that_shows_the_uptake_is_taught_as_positive(scans):
    lesson = PatientSupervision(scans, scans, DEFAULT_SLABS, 64, "").lesson(by_brightness)
    assert lesson.grades.tolist() == [1] * (11 * 11) + [3] * 11
    by_slab = lesson.chances.reshape(4, 3, 11).sum(axis=2)
    np.testing.assert_allclose(by_slab, [[1 / 18] * 3] * 3 + [[1 / 8, 1 / 8, 1 / 4]])


@pytest.mark.parametrize(("slabs", "classify"), [(DEFAULT_SLABS, None), (DEFAULT_SLABS[1:2], by_brightness)])
def test_every_slice_has_the_patients_grade_with_one_slab_or_an_ignorant_network(scans, slabs, classify):
    lesson = PatientSupervision(scans, scans, slabs, 64, "").lesson(classify)
    assert lesson.grades.tolist() == np.repeat([1, 1, 1, 3], 11 * len(slabs)).tolist()
    assert lesson.chances[lesson.grades == 3].sum() == pytest.approx(0.5)


def test_validation_judges_a_patient_by_the_highest_slab(scans):
    supervision = PatientSupervision(scans, scans, DEFAULT_SLABS, 64, "")
    probabilities = supervision.validation_probabilities(supervision.validation.outputs(by_brightness))
    assert (probabilities.argmax(axis=1) + 1).tolist() == [1, 1, 1, 3]


def test_graded_slices_come_back_in_the_order_asked_for_and_balanced(scans):
    subjects = [GradedSlices(scans[0].suvr_image, [0], [1]), GradedSlices(scans[3].suvr_image, [20, -60], [1, 3])]
    supervision = SliceSupervision(subjects, subjects, "coronal", 64)
    assert supervision.training.images(np.array([2, 0, 1])).mean(axis=(1, 2)) * 3 == pytest.approx(
        [2, 0.8, 0.6], abs=0.02
    )
    assert supervision.lesson(None).chances.tolist() == [0.25, 0.25, 0.5]


def test_grades_counted_from_0_are_refused(scans):
    subjects = [GradedSlices(scans[0].suvr_image, [0, 2], [0, 1])]
    with pytest.raises(ValueError, match="from 1 to 3"):
        SliceSupervision(subjects, subjects, "coronal", 64)


def test_two_thousand_patients_take_no_memory_for_their_images(scans):
    tracemalloc.start()
    supervision = PatientSupervision(scans * 500, scans, DEFAULT_SLABS, 128, "")
    supervision.training.images(np.arange(0, len(supervision.lesson(None).grades), 2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # their slices would take 4 GB
