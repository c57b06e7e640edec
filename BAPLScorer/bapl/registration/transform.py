"""The map between MNI space and the patient's space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bapl.atlas import GRID_AFFINE, GRID_SHAPE
from bapl.volume import Array, Volume, apply_affine, expand, grid_points


def cosine_frequencies(axis: int, count: int) -> Array:
    """In radians per millimetre: 0, a half wave across the atlas grid, a whole wave, and so on."""
    return np.pi * np.arange(count) / ((GRID_SHAPE[axis] - 1) * GRID_AFFINE[axis, axis])


def cosine_basis(axis: int, count: int, positions_mm: Array) -> Array:
    """The first `count` cosines along one axis, with shape (positions, count)."""
    return np.cos(np.outer(positions_mm - GRID_AFFINE[axis, 3], cosine_frequencies(axis, count))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MniTransform:
    """patient = affine(mni + displacement(mni)), in RAS millimetres."""

    affine: Array
    warp: Array
    """Cosine coefficients of the displacement, with shape (3, x terms, y terms, z terms)."""

    @cached_property
    def displacement(self) -> Array:
        """The displacement at every voxel of the atlas grid, with shape (3, *GRID_SHAPE)."""
        positions = [GRID_AFFINE[n, 3] + GRID_AFFINE[n, n] * np.arange(GRID_SHAPE[n]) for n in range(3)]
        return expand(self.warp, [cosine_basis(n, self.warp.shape[n + 1], positions[n]) for n in range(3)])

    def patient_grid(self) -> Array:
        """Where each voxel of the atlas grid lies in the patient, with shape (*GRID_SHAPE, 3)."""
        return apply_affine(self.affine, grid_points(GRID_SHAPE, GRID_AFFINE) + np.moveaxis(self.displacement, 0, -1))

    def to_patient(self, points: Array) -> Array:
        return apply_affine(self.affine, points + self._displacement_at(points))

    def to_mni(self, points: Array) -> Array:
        """The inverse, by fixed-point iteration. For many points, invert a coarse grid and interpolate."""
        target = apply_affine(np.linalg.inv(self.affine), points)
        estimate = target
        for _ in range(6):
            estimate = target - self._displacement_at(estimate)
        return estimate

    @property
    def head_scale(self) -> float:
        """The head's linear size relative to MNI space."""
        return float(np.cbrt(np.linalg.det(self.affine[:3, :3])))

    def min_jacobian(self, mask: Array) -> float:
        """The warp's strongest local shrinking within a mask on the atlas grid: 1 for none, below 0 for a fold."""
        sparse = np.s_[::3, ::3, ::3]
        derivatives = np.array([np.gradient(part[sparse], 3 * GRID_AFFINE[0, 0]) for part in self.displacement])
        return float(np.linalg.det(np.moveaxis(derivatives[:, :, mask[sparse]], -1, 0) + np.eye(3)).min())

    def _displacement_at(self, points: Array) -> Array:
        corners = apply_affine(GRID_AFFINE, np.array([(0, 0, 0), np.subtract(GRID_SHAPE, 1)]))
        inside = np.clip(points, corners[0] + 1e-3, corners[1] - 1e-3)
        return np.stack([Volume(component, GRID_AFFINE).sample(inside) for component in self.displacement], axis=-1)
