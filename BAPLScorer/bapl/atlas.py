"""The MNI grid and the regions on it, as built by scripts/build_atlas.py."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bapl.volume import Array, apply_affine

ATLAS_FILE = Path(__file__).parent / "data" / "atlas.npz"
TISSUES_FILE = ATLAS_FILE.with_name("tissues.npz")

GRID_SHAPE = (91, 109, 91)
GRID_AFFINE = np.array([[2.0, 0, 0, -90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])

REGION_NAMES = ("frontal", "lateral temporal", "posterior cingulate and precuneus", "parietal")
SIDES = ("left", "right")
REGIONS = tuple((name, side) for name in REGION_NAMES for side in SIDES)


@dataclass(frozen=True, eq=False)
class Atlas:
    """Arrays on the MNI grid. All but `regions` are boolean."""

    regions: Array
    """The cortex of REGIONS[n] has the value n + 1."""
    target: Array
    """The Centiloid cortical region."""
    reference: Array
    """The Centiloid whole cerebellum."""
    deep_white: Array
    brain: Array

    def region(self, name: str, side: str) -> Array:
        return self.regions == REGIONS.index((name, side)) + 1

    def region_centre(self, name: str, side: str) -> Array:
        """The MNI position of the region's voxel that is nearest to its centroid."""
        voxels = np.argwhere(self.region(name, side))
        return apply_affine(GRID_AFFINE, voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argmin()])


@cache
def load_atlas() -> Atlas:
    with np.load(ATLAS_FILE) as stored:
        return Atlas(**stored)


def load_tissues(*names: str) -> dict[str, Array]:
    """The template's share of each named tissue (by default all) in every voxel."""
    with np.load(TISSUES_FILE) as stored:
        return {name: stored[name] / np.float32(255) for name in names or stored.files}
