"""Carries segments from the atlas onto another grid, voxel by voxel."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from bapl.atlas import GRID_AFFINE, GRID_SHAPE, load_atlas
from bapl.export.parts import scored
from bapl.volume import Array, Volume, expand, grid_points, linear_weights

if TYPE_CHECKING:
    from bapl.export.segments import Segment
    from bapl.pipeline import Analysis, Normalised
    from bapl.registration.transform import MniTransform

_KNOT_SPACING_MM = 8.0  # the warp is inverted exactly this far apart, and linearly in between
_BOX_MARGIN_MM = 3.0

_patient_maps: WeakKeyDictionary[Normalised, GridMap] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class GridMap:
    """Where the voxels of a grid that fall on the atlas's brain lie in MNI space."""

    shape: tuple[int, ...]
    affine: Array
    start: Array
    """The first voxel of the box around the brain."""
    inside: Array
    """Which voxels of that box are mapped, indexed [k, j, i] as image files are."""
    atlas_voxels: Array
    """For each mapped voxel, the flat index of the nearest atlas voxel."""
    mni: Array
    """Their MNI positions, with shape (3, voxels)."""

    @property
    def box(self) -> tuple[slice, ...]:
        """The box within the whole grid, indexed [k, j, i]."""
        return tuple(
            slice(first, first + size) for first, size in zip(self.start[::-1], self.inside.shape, strict=True)
        )

    def members(self, segment: Segment) -> Array:
        """Whether each mapped voxel belongs to the segment."""
        members = segment.mask.ravel().take(self.atlas_voxels)
        if segment.limits:
            axis, low, high = segment.limits
            members &= (self.mni[axis] >= low) & (self.mni[axis] < high)
        return members

    def boxed(self, values: Array) -> Array:
        """One value for each mapped voxel, laid out in the box."""
        box = np.zeros(self.inside.shape, values.dtype)
        box[self.inside] = values
        return box


def patient_map(analysis: Analysis) -> GridMap:
    """The map of the scan's own grid. It is kept as long as the registration is, so a moved slab reuses it."""
    normalised = scored(analysis.normalised)
    if normalised not in _patient_maps:
        _patient_maps[normalised] = _map_patient(scored(analysis.scan).volume, normalised.registration.transform)
    return _patient_maps[normalised]


@cache
def mni_map() -> GridMap:
    return _grid_map(GRID_SHAPE, GRID_AFFINE, np.zeros(3, int), grid_points(GRID_SHAPE, GRID_AFFINE).T)


def _map_patient(volume: Volume, transform: MniTransform) -> GridMap:
    brain = volume.indices(transform.patient_grid()[_annotated()])
    margin, last = _BOX_MARGIN_MM / volume.spacing, np.subtract(volume.data.shape, 1)
    start = np.clip(np.floor(brain.min(axis=0) - margin), 0, last).astype(int)
    sizes = np.clip(np.ceil(brain.max(axis=0) + margin), 0, last).astype(int) + 1 - start

    steps = _KNOT_SPACING_MM / volume.spacing
    knots = np.diag([*steps, 1.0])
    knots[:3, 3] = start
    counts = np.ceil(sizes / steps).astype(int) + 1
    mni = transform.to_mni(grid_points(tuple(counts), volume.affine @ knots)).T
    weights = [linear_weights(np.arange(sizes[axis]) / steps[axis], counts[axis]) for axis in (2, 1, 0)]
    return _grid_map(volume.data.shape, volume.affine, start, expand(mni, weights))


def _grid_map(shape: tuple[int, ...], affine: Array, start: Array, mni: Array) -> GridMap:
    """`mni` holds the position of every voxel of the box, with shape (3, k, j, i)."""
    to_index = np.linalg.inv(GRID_AFFINE).astype(np.float32)
    atlas_voxels, on_grid = np.zeros(mni.shape[1:], np.int32), np.ones(mni.shape[1:], bool)
    for axis, size in enumerate(GRID_SHAPE):
        index = np.rint(mni[axis] * to_index[axis, axis] + to_index[axis, 3]).astype(np.int32)
        on_grid &= (index >= 0) & (index < size)
        atlas_voxels *= size
        atlas_voxels += index
    inside = on_grid & _annotated().ravel().take(atlas_voxels, mode="clip")
    positions = np.stack([component[inside] for component in mni])
    return GridMap(shape, affine, start, inside, atlas_voxels[inside].astype(np.intp), positions)


@cache
def _annotated() -> Array:
    """Every atlas voxel that a segment can hold."""
    atlas = load_atlas()
    return atlas.brain | atlas.reference | (atlas.regions > 0)
