"""Where the label of a slice comes from: its own grade, or its patient's."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from bapl.slabs import SLICES_PER_SLAB, Plane, Slab
from bapl.volume import Array
from bapl_train.training.slices import Classifier, Loader, SliceSet, balancing_weights

_SAMPLED_SLICES = (1, 5, 9)
_GRADES = np.arange(1, 4)


class Lesson(NamedTuple):
    """For each training slice, its label and its chance of being drawn."""

    grades: Array
    chances: Array


class Supervision(Protocol):
    training: SliceSet
    validation: SliceSet
    validation_grades: Array
    plaque: SliceSet | None
    """The true plaque in each training slice, where that is known."""
    digest: str
    """Changes with the data, so that a checkpoint is not resumed on other data."""

    def lesson(self, classify: Classifier | None) -> Lesson:
        """The labels for an epoch. `classify` is None while the network knows nothing of these slices."""

    def patients(self, pool: Classifier) -> tuple[Array, Array] | None:
        """The training patients' mean features for each slab, and their grades. None if grades belong to slices."""

    def validation_probabilities(self, logits: Array) -> Array:
        """From the logits of the validation slices to one row for each of `validation_grades`."""


class GradedSlices(NamedTuple):
    """One subject whose slices each have a grade of their own, as only a simulation can give."""

    suvr_image: Loader
    positions: Array
    grades: Array
    plaque: Loader | None = None
    """Each voxel's plaque, where 1 is cortex as bright as white matter."""


class SliceSupervision:
    def __init__(
        self, training: Sequence[GradedSlices], validation: Sequence[GradedSlices], plane: Plane, size: int
    ) -> None:
        self.training, self.validation = (
            SliceSet([(one.suvr_image, one.positions) for one in part], plane, size) for part in (training, validation)
        )
        plaque = [(one.plaque, one.positions) for one in training if one.plaque]
        self.plaque = SliceSet(plaque, plane, size) if len(plaque) == len(training) else None
        self._grades, self.validation_grades = (
            np.concatenate([one.grades for one in part]).astype(int) for part in (training, validation)
        )
        for slices, grades in ((self.training, self._grades), (self.validation, self.validation_grades)):
            if len(grades) != len(slices) or not np.isin(grades, _GRADES).all():
                raise ValueError("Every position needs one grade from 1 to 3.")
        some_images = self.training.images(np.linspace(0, len(self.training) - 1, 64).astype(int))
        content = (self._grades, self.validation_grades, np.rint(some_images.mean(axis=(1, 2)) * 1000))
        self.digest = hashlib.sha256(b"".join(part.tobytes() for part in content)).hexdigest()

    def lesson(self, classify: Classifier | None) -> Lesson:
        return Lesson(self._grades, balancing_weights(self._grades))

    def patients(self, pool: Classifier) -> None:
        return None

    def validation_probabilities(self, logits: Array) -> Array:
        return softmax(logits, axis=1)


class GradedPatient(Protocol):
    @property
    def grade(self) -> int: ...

    @property
    def suvr_image(self) -> Loader: ...


class PatientSupervision:
    """A patient's grade is that of the highest slab, so it says of the others only that they are no higher."""

    plaque: SliceSet | None = None

    def __init__(
        self,
        training: Sequence[GradedPatient],
        validation: Sequence[GradedPatient],
        slabs: Sequence[Slab],
        size: int,
        digest: str,
    ) -> None:
        positions = np.concatenate([slab.slice_positions for slab in slabs])
        self.training, self.validation = (
            SliceSet([(patient.suvr_image, positions) for patient in part], slabs[0].plane, size)
            for part in (training, validation)
        )
        self._grades = np.array([patient.grade for patient in training])
        self.validation_grades = np.array([patient.grade for patient in validation])
        self._slab_count, self.digest = len(slabs), digest
        self._sampled = np.arange(len(self.training)).reshape(-1, len(slabs), SLICES_PER_SLAB)[..., _SAMPLED_SLICES]

    def lesson(self, classify: Classifier | None) -> Lesson:
        grades = np.repeat(self._grades[:, None], self._slab_count, axis=1)
        shares = np.ones(grades.shape)
        positive = self._grades > 1
        if classify and self._slab_count > 1 and positive.any():
            sampled = self._sampled[positive]
            logits = self.training.outputs(classify, sampled.ravel()).reshape(*sampled.shape, 3)
            readings = softmax(logits, axis=-1).mean(axis=2)
            grades[positive] = slab_grades(readings, self._grades[positive])
            shares[positive, _highest(readings)] = self._slab_count - 1  # the one label that a reader vouches for
        # Patients are balanced and not slabs, or one slab misread as a rare grade would fill a third of every batch.
        chances = shares / shares.sum(axis=1, keepdims=True) * balancing_weights(self._grades)[:, None]
        return Lesson(np.repeat(grades, SLICES_PER_SLAB), np.repeat(chances / SLICES_PER_SLAB, SLICES_PER_SLAB))

    def patients(self, pool: Classifier) -> tuple[Array, Array]:
        features = [
            self.training.outputs(pool, slabs.ravel()).reshape(*slabs.shape, -1).mean(axis=1) for slabs in self._sampled
        ]
        return np.array(features), self._grades

    def validation_probabilities(self, logits: Array) -> Array:
        slabs = softmax(logits, axis=1).reshape(-1, self._slab_count, SLICES_PER_SLAB, 3).mean(axis=2)
        return slabs[np.arange(len(slabs)), _highest(slabs)]


def slab_grades(probabilities: Array, patient_grades: Array) -> Array:
    """Labels for (patients, slabs, 3) readings: the patient's grade for the highest slab, at most that for the rest.

    The rest keep the network's own reading. Left unlabelled, a slab that is seldom the highest would be seen only in
    negative patients, and the network would learn that it is always negative.
    """
    grades = np.minimum(probabilities.argmax(axis=2) + 1, patient_grades[:, None])
    grades[np.arange(len(grades)), _highest(probabilities)] = patient_grades
    return grades


def _highest(probabilities: Array) -> Array:
    """For each patient, the slab with the highest expected grade."""
    return (probabilities @ _GRADES).argmax(axis=1)
