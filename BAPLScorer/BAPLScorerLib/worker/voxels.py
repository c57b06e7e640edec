"""Compares a volume from the scene with what a file holds, and applies the scene's non-linear transforms."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bapl.volume import Array, Volume, apply_affine, expand, linear_weights

_VALUE_TOLERANCE = 1e-3  # of the peak: some of Slicer's readers round rescaled values to whole numbers
_PLACE_TOLERANCE_MM = 0.25
_FINEST_RESAMPLING_MM = 1.5


@dataclass(frozen=True, eq=False)
class Match:
    is_reversed: bool
    same_units: bool

    def in_file_order(self, volume: Volume) -> Volume:
        return reversed_slices(volume) if self.is_reversed else volume


def reversed_slices(volume: Volume) -> Volume:
    """The same image with the other handedness, which is what Slicer makes of a left-handed file."""
    reversal = np.diag([1.0, 1, -1, 1])
    reversal[2, 3] = volume.data.shape[2] - 1
    return Volume(volume.data[:, :, ::-1], volume.affine @ reversal)


def match(shown: Volume, data: Array) -> Match | None:
    """Whether `shown` holds these voxels, in either slice order and in any unit (Slicer may have converted to SUV)."""
    if shown.data.shape != data.shape:
        return None
    middle = data.shape[2] // 3
    for step in (1, -1):
        candidate = shown.data[:, :, ::step]
        if np.array_equal(candidate[:, :, middle], data[:, :, middle]) and np.array_equal(candidate, data):
            return Match(is_reversed=step < 0, same_units=True)
    ours, theirs = (np.nan_to_num(each.astype(np.float32), posinf=0, neginf=0) for each in (shown.data, data))
    if not (ours.max() > 0 and theirs.max() > 0):
        return None
    scale = float(ours.sum(dtype=float) / theirs.sum(dtype=float))
    for step in (1, -1):
        if np.abs(ours[:, :, ::step] - scale * theirs).max() <= _VALUE_TOLERANCE * ours.max():
            return Match(is_reversed=step < 0, same_units=abs(scale - 1) < 0.01)
    return None


def same_place(affine: Array, volume: Volume) -> bool:
    corners = np.array(list(product(*((0.0, size - 1) for size in volume.data.shape))))
    return bool(
        np.abs(apply_affine(affine, corners) - apply_affine(volume.affine, corners)).max() < _PLACE_TOLERANCE_MM
    )


def unwarped(volume: Volume, low: list[float], high: list[float], sources: Array) -> Volume:
    """Resample onto an upright grid from `low` to `high`. `sources` holds, for a lattice over that box, the position
    in `volume` that the scene's transforms bring there.
    """
    extent = np.subtract(high, low)
    shape = np.ceil(extent / max(volume.spacing.min(), _FINEST_RESAMPLING_MM)).astype(int) + 1
    affine = np.diag([*(extent / (shape - 1)), 1])
    affine[:3, 3] = low
    weights = [
        linear_weights(np.linspace(0, points - 1, size), points)
        for size, points in zip(shape, sources.shape[:3], strict=True)
    ]
    positions = expand(np.moveaxis(sources, -1, 0).astype(np.float32), weights)
    return Volume(volume.binned(_FINEST_RESAMPLING_MM).sample(np.moveaxis(positions, 0, -1)), affine)
