"""A head's tissues on the simulator's grid, and where each of its voxels lies in MNI space."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from bapl.atlas import GRID_AFFINE, load_atlas, load_tissues
from bapl.files import written_whole
from bapl.registration.fit import TYPICAL_SCALE
from bapl.volume import Array, Volume, apply_affine, grid_points

# The atlas grid, widened to hold the face and the neck. Heads lie on it after an affine alignment only.
HEAD_SHAPE = (95, 115, 112)
HEAD_AFFINE = np.array([[2.0, 0, 0, -94], [0, 2, 0, -128], [0, 0, 2, -124], [0, 0, 0, 1]])
_PADDING = ((2, 2), (1, 5), (26, 0))


@dataclass(frozen=True, eq=False)
class Cortex:
    """The voxels that hold cortex."""

    voxels: tuple[Array, ...]
    share: Array
    mni: Array
    region: Array
    """As in the atlas: 0 outside the reading regions."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    tissues: dict[str, Array]
    """Each tissue's share of every voxel, from 0 to 255."""
    to_mni: Array
    """The displacement from each point to its MNI position, on every second voxel, with shape (3, ...)."""
    shape: Array
    """The 3 x 3 stretch that gives the head its own size and proportions back."""

    def mni_of(self, points: Array) -> Array:
        affine = HEAD_AFFINE @ np.diag([2, 2, 2, 1])
        return points + np.stack([Volume(part, affine).sample(points) for part in self.to_mni], axis=-1)

    def points_of(self, mni: Array) -> Array:
        points = mni
        for _ in range(8):
            points = points + mni - self.mni_of(points)
        return points

    @cached_property
    def cortex(self) -> Cortex:
        voxels = np.nonzero(self.tissues["cortex"])
        mni = self.mni_of(apply_affine(HEAD_AFFINE, np.column_stack(voxels).astype(np.float32)))
        return Cortex(
            voxels, self.tissues["cortex"][voxels] / np.float32(255), mni, _wide_regions().sample(mni, order=0)
        )

    @cached_property
    def centiloid_points(self) -> tuple[Array, Array]:
        """Where the Centiloid target and reference lie in this head."""
        atlas = load_atlas()
        target, reference = (
            self.points_of(apply_affine(GRID_AFFINE, np.argwhere(mask).astype(np.float32)))
            for mask in (atlas.target, atlas.reference)
        )
        return target, reference

    @cached_property
    def ventricle_distance_mm(self) -> Array:
        lateral = (self.tissues["ventricle"] > 127) & (head_points()[..., 2] > -22)
        return ndimage.distance_transform_edt(~lateral, sampling=2).astype(np.float32)

    def save(self, path: Path) -> None:
        with written_whole(path) as partial:
            np.savez_compressed(partial, to_mni=self.to_mni, shape=self.shape, **self.tissues)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> "Anatomy":
        with np.load(path) as stored:
            arrays = dict(stored)
        return cls(to_mni=arrays.pop("to_mni"), shape=arrays.pop("shape"), tissues=arrays)


@cache
def head_points() -> Array:
    return grid_points(HEAD_SHAPE, HEAD_AFFINE)


@cache
def template_anatomy() -> Anatomy:
    """The bundled template as one head. It is an average, so its tissue borders are sharpened."""
    shares = load_tissues()
    total = np.sum(list(shares.values()), axis=0)
    sharpened = {name: share**2 for name, share in shares.items()}
    scale = 255 * np.minimum(total, 1) / np.maximum(np.sum(list(sharpened.values()), axis=0), 1e-6)
    tissues = {name: _widened(name, (share * scale).round().astype(np.uint8)) for name, share in sharpened.items()}
    no_displacement = np.zeros((3, *tissues["cortex"][::2, ::2, ::2].shape), np.float32)
    return Anatomy(tissues, no_displacement, TYPICAL_SCALE * np.eye(3))


def _widened(name: str, share: Array) -> Array:
    wide = np.pad(share, _PADDING)[..., : HEAD_SHAPE[2]]
    floor = _PADDING[2][0]
    if name == "scalp":
        wide[..., :floor] = 255 * ndimage.binary_fill_holes(wide[..., floor] > 127)[..., None]
    return wide


@cache
def _wide_regions() -> Volume:
    """The reading regions grown by 4 mm, to take in cortex that is folded unlike the template's."""
    regions = load_atlas().regions
    cortex = (load_tissues("cortex")["cortex"] > 0.4) | (regions > 0)
    distance, nearest = ndimage.distance_transform_edt(~cortex, sampling=2, return_indices=True)
    return Volume(regions[tuple(nearest)] * (distance <= 4), GRID_AFFINE)
