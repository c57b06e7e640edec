"""What a network said about every slice of a cohort, and the grades that follow from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from bapl.progress import Progress
from bapl.slabs import SLICES_PER_SLAB, Slab, cut_slices
from bapl.volume import Array
from bapl.voting import deciding_slab, vote
from bapl_train.cohort import PreparedScan

if TYPE_CHECKING:
    from bapl.network import Model

SliceReader = Callable[[Array], tuple[Array, Array]]
"""From slices (n, 224, 224) to probabilities (n, 3) and pooled features (n, d)."""


@dataclass(frozen=True)
class Epoch:
    """One point of a learning curve."""

    epoch: int
    train_loss: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True, eq=False)
class Predictions:
    scans: tuple[PreparedScan, ...]
    slabs: tuple[Slab, ...]
    probabilities: Array
    """Of shape (scans, slabs, 11, 3)."""
    features: Array
    """Of shape (scans, 11, d), from the slab that decided the grade."""
    folds: Array
    """For each scan, which fold's network read it, from 0."""

    @cached_property
    def _decisions(self) -> Array:
        return np.array([_decide(self.slabs, probabilities) for probabilities in self.probabilities])

    @property
    def deciding(self) -> Array:
        """For each scan, the index of the slab that decided its grade."""
        return self._decisions[:, 0]

    @property
    def grades(self) -> Array:
        """The grades that scoring gives."""
        return self._decisions[:, 1]

    @property
    def slice_probabilities(self) -> Array:
        """Those of the deciding slab, (scans, 11, 3): a patient's grade says nothing of the other slabs."""
        return self.probabilities[np.arange(len(self.scans)), self.deciding]

    @property
    def scan_probabilities(self) -> Array:
        return self.slice_probabilities.mean(axis=1)

    @property
    def true_grades(self) -> Array:
        return np.array([scan.grade for scan in self.scans])

    @property
    def subjects(self) -> Array:
        """For each scan, the number of its subject, from 0."""
        return np.unique([scan.subject for scan in self.scans], return_inverse=True)[1]

    def of(self, scans: Sequence[PreparedScan]) -> "Predictions":
        """Those of some of the scans, in the order given."""
        index_of = {scan.sha256: index for index, scan in enumerate(self.scans)}
        rows = [index_of[scan.sha256] for scan in scans]
        return Predictions(tuple(scans), self.slabs, self.probabilities[rows], self.features[rows], self.folds[rows])


def predict(
    model: "Model",
    scans: Sequence[PreparedScan],
    slabs: Sequence[Slab] | None = None,
    device: str = "cpu",
    *,
    quiet: bool = True,
) -> Predictions:
    """Read the scans with a stored model, on its own slabs unless others are given."""
    return predict_with(partial(model.predict, device=device), scans, slabs or model.choose_slabs(), quiet=quiet)


def predict_with(
    read: SliceReader, scans: Sequence[PreparedScan], slabs: Sequence[Slab], *, quiet: bool = True
) -> Predictions:
    probabilities, features = [], []
    with Progress("Grading scans", len(scans), quiet=quiet) as progress:
        for scan in scans:
            image = scan.suvr_image()
            slices = np.concatenate([cut_slices(image, slab.slice_positions, slab.plane) for slab in slabs])
            by_slab, pooled = (
                part.astype(np.float32).reshape(len(slabs), SLICES_PER_SLAB, -1) for part in read(slices)
            )
            probabilities.append(by_slab)
            features.append(pooled[_decide(slabs, by_slab)[0]].copy())
            progress.advance()
    folds = np.zeros(len(scans), int)
    return Predictions(tuple(scans), tuple(slabs), np.array(probabilities), np.array(features), folds)


def pool(folds: Sequence[Predictions]) -> Predictions:
    """Join the test predictions of a cross-validation."""
    return Predictions(
        tuple(scan for fold in folds for scan in fold.scans),
        folds[0].slabs,
        np.concatenate([fold.probabilities for fold in folds]),
        np.concatenate([fold.features for fold in folds]),
        np.concatenate([np.full(len(fold.scans), number) for number, fold in enumerate(folds)]),
    )


def _decide(slabs: Sequence[Slab], probabilities: Array) -> tuple[int, int]:
    votes = [vote(slab, of_slab) for slab, of_slab in zip(slabs, probabilities, strict=True)]
    winner = deciding_slab(votes)
    return votes.index(winner), winner.grade
