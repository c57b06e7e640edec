"""Slices that are cut from the disk when a batch needs them, so that memory does not grow with the cohort."""

from collections.abc import Callable, Sequence

import numpy as np

from bapl.network.inputs import shrink
from bapl.slabs import Plane, cut_slices
from bapl.volume import Array, Volume

Loader = Callable[[], Volume]
Classifier = Callable[[Array], Array]

_SLICES_PER_PASS = 33


class SliceSet:
    """The slices of several subjects, numbered subject by subject."""

    def __init__(self, subjects: Sequence[tuple[Loader, Array]], plane: Plane, working_size: int) -> None:
        self._loaders = [loader for loader, _ in subjects]
        self._positions = np.concatenate([positions for _, positions in subjects])
        self._owners = np.repeat(np.arange(len(subjects)), [len(positions) for _, positions in subjects])
        self._plane, self._size = plane, working_size

    def __len__(self) -> int:
        return len(self._positions)

    def images(self, numbers: Array) -> Array:
        images = np.empty((len(numbers), self._size, self._size), np.float32)
        owners = self._owners[numbers]
        for owner in np.unique(owners):
            slices = cut_slices(self._loaders[owner](), self._positions[numbers[owners == owner]], self._plane)
            images[owners == owner] = shrink(slices, self._size)
        return images

    def outputs(self, classify: Classifier, numbers: Array | None = None) -> Array:
        numbers = np.arange(len(self)) if numbers is None else numbers
        parts = np.split(numbers, range(_SLICES_PER_PASS, len(numbers), _SLICES_PER_PASS))
        return np.concatenate([classify(self.images(part)) for part in parts])


def balancing_weights(grades: Array) -> Array:
    """Weights that sum to 1 and give each grade that occurs the same share."""
    weights = 1 / np.bincount(grades)[grades]
    return weights / weights.sum()
