"""The map between MNI space and the patient's space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bapl.atlas import GRID_AFFINE, GRID_SHAPE
from bapl.volume import Array, Volume, apply_affine, grid_points


def cosine_basis(axis: int, count: int, positions_mm: Array) -> Array:
    """The first `count` cosines across the atlas grid, with shape (positions, count); constant beyond the grid."""
    extent = (GRID_SHAPE[axis] - 1) * GRID_AFFINE[axis, axis]
    phase = np.clip((positions_mm - GRID_AFFINE[axis, 3]) / extent, 0, 1) * np.pi
    return np.cos(phase[:, None] * np.arange(count)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MniTransform:
    """patient = affine(mni + displacement(mni)), in RAS millimetres."""

    affine: Array
    warp: Array
    """Cosine coefficients of the displacement, with shape (3, x terms, y terms, z terms)."""

    @cached_property
    def displacement(self) -> Array:
        """The displacement at every voxel of the atlas grid, with shape (3, *GRID_SHAPE)."""
        field = self.warp.astype(np.float32)
        for axis, size in enumerate(GRID_SHAPE):
            positions = GRID_AFFINE[axis, 3] + GRID_AFFINE[axis, axis] * np.arange(size)
            field = np.tensordot(field, cosine_basis(axis, self.warp.shape[axis + 1], positions), axes=(1, 1))
        return field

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

    def _displacement_at(self, points: Array) -> Array:
        corners = apply_affine(GRID_AFFINE, np.array([(0, 0, 0), np.subtract(GRID_SHAPE, 1)]))
        inside = np.clip(points, corners[0] + 1e-3, corners[1] - 1e-3)
        return np.stack([Volume(component, GRID_AFFINE).sample(inside) for component in self.displacement], axis=-1)
