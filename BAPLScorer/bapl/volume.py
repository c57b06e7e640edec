"""A 3D image placed in space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bapl.threads import in_threads

Array = NDArray[Any]

FWHM_PER_SIGMA = 2.3548
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_POINTS_PER_PART = 16_000


def apply_affine(affine: Array, points: Array) -> Array:
    """Map points of shape (..., 3), keeping float32 points in float32."""
    matrix = affine.astype(np.result_type(points.dtype, np.float32))
    mapped = matrix[:3, :3] @ points.reshape(-1, 3).T  # with coordinates first, numpy's inner loops are long
    mapped += matrix[:3, 3:]
    return mapped.T.reshape(points.shape)


def grid_points(shape: tuple[int, ...], affine: Array) -> Array:
    """The position of every voxel of a grid, with shape (*shape, 3)."""
    return apply_affine(affine, np.moveaxis(np.indices(shape, dtype=np.float32), 0, -1))


def expand(coefficients: Array, bases: Sequence[Array]) -> Array:
    """Multiply the last three axes of a 4D array by one matrix each."""
    first, second, third = bases
    field = coefficients.astype(np.float32, copy=False)
    field = (first @ field.reshape(*field.shape[:2], -1)).reshape(len(field), len(first), *field.shape[2:])
    return second @ field @ third.T


def linear_weights(indices: Array, size: int) -> Array:
    """The matrix that interpolates one axis at fractional indices; far quicker than sampling point by point."""
    return np.maximum(1 - np.abs(indices[:, None] - np.arange(size)), 0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels indexed [i, j, k], and the affine from those indices to RAS millimetres."""

    data: Array
    affine: Array

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def indices(self, points: Array) -> Array:
        return apply_affine(np.linalg.inv(self.affine), points)

    def sample(self, points: Array, *, order: int = 1, outside: float = 0.0) -> Array:
        """Values at RAS points of shape (..., 3): linear, or the nearest voxel's with `order=0`."""
        indices = self.indices(points).reshape(-1, 3).T
        values_at = partial(ndimage.map_coordinates, self.data, order=order, cval=outside, prefilter=False)
        parts = np.array_split(indices, 1 + indices.shape[1] // _POINTS_PER_PART, axis=1)
        return np.concatenate(in_threads(values_at, parts)).reshape(points.shape[:-1])

    def blurred(self, fwhm_mm: float | Array) -> "Volume":
        sigma = fwhm_mm / FWHM_PER_SIGMA / self.spacing
        return Volume(ndimage.gaussian_filter(self.data, sigma, mode="nearest", truncate=3.0), self.affine)

    def canonical(self) -> "Volume":
        """The same image with its axes as near to right, anterior and superior as reordering allows."""
        from nibabel import orientations

        orientation = orientations.io_orientation(self.affine)
        affine = self.affine @ orientations.inv_ornt_aff(orientation, self.data.shape)
        return Volume(orientations.apply_orientation(self.data, orientation), affine)

    def binned(self, spacing_mm: float) -> "Volume":
        """Average whole blocks of voxels, as large as fit in `spacing_mm`."""
        factors = np.clip((spacing_mm / self.spacing + 1e-3).astype(int), 1, self.data.shape)
        data = self.data
        for axis in np.argsort(-np.abs(data.strides)):  # slowest axis first: it shrinks the data cheapest
            if (factor := factors[axis]) > 1:
                rows = np.moveaxis(data, axis, 0)
                end = len(rows) // factor * factor
                total = np.add(rows[0:end:factor], rows[1:end:factor], dtype=np.float32)
                for offset in range(2, factor):
                    total += rows[offset:end:factor]
                data = np.moveaxis(total, 0, axis)
        block = np.diag([*factors, 1.0])
        block[:3, 3] = (factors - 1) / 2
        return Volume(np.divide(data, factors.prod(), dtype=np.float32, order="C"), self.affine @ block)
