"""Where the networks look, and how their slices are cut."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bapl.blas import one_blas_thread
from bapl.errors import BaplError
from bapl.volume import Array, Volume, linear_weights

Plane = Literal["coronal", "axial"]

SLICES_PER_SLAB = 11
SLICE_STEP_MM = 1.5
SLICE_PIXELS = 224
SUVR_WINDOW = 3.0
"""The SUVR that maps to 1. The window is fixed, so that brightness itself is evidence."""

# Per plane: the axis it cuts, the axis that runs up the picture, the picture's centre on that axis, its width.
_LAYOUT = {"coronal": (1, 2, 8.0, 160.0), "axial": (2, 1, -17.0, 192.0)}


@dataclass(frozen=True)
class Slab:
    name: str
    position_mm: float
    plane: Plane = "coronal"

    @property
    def slice_positions(self) -> Array:
        return self.position_mm + SLICE_STEP_MM * (np.arange(SLICES_PER_SLAB) - SLICES_PER_SLAB // 2)

    @property
    def bounds_mm(self) -> tuple[float, float]:
        half = SLICES_PER_SLAB * SLICE_STEP_MM / 2
        return self.position_mm - half, self.position_mm + half


PRESETS = {slab.name: slab for slab in (Slab("frontal", 35.0), Slab("hippocampus", -22.0), Slab("posterior", -55.0))}
DEFAULT_SLABS = tuple(PRESETS.values())
AXIAL_HIPPOCAMPUS = Slab("hippocampus", -15.0, "axial")


def parse_slab(choice: str | float) -> Slab:
    """A preset's name, or a coronal position in MNI millimetres."""
    if preset := PRESETS.get(str(choice).strip().lower()):
        return preset
    try:
        position = float(choice)
    except ValueError:
        position = math.nan
    if not math.isfinite(position):
        raise BaplError(f"Unknown slab '{choice}'. Give {', '.join(PRESETS)} or a coronal position in MNI millimetres.")
    return next((slab for slab in DEFAULT_SLABS if slab.position_mm == position), Slab(f"y = {position:g}", position))


def pixel_positions(plane: Plane = "coronal") -> tuple[Array, Array]:
    """MNI coordinates of a slice's rows (top first) and columns (the patient's left first)."""
    _, _, centre, width = _LAYOUT[plane]
    offsets = (np.arange(SLICE_PIXELS) - (SLICE_PIXELS - 1) / 2) * width / SLICE_PIXELS
    return centre - offsets, offsets


@one_blas_thread()
def cut_slices(suvr: Volume, positions: Array, plane: Plane = "coronal") -> Array:
    """Network input of shape (slices, 224, 224), from 0 to 1, from an SUVR image on the atlas grid."""
    normal, up, _, _ = _LAYOUT[plane]
    rows, columns = pixel_positions(plane)
    across = _linear_weights(suvr, normal, np.asarray(positions))
    used = across.any(axis=0)
    planes = np.tensordot(across[:, used], suvr.data.transpose(normal, up, 0)[used].astype(np.float32), axes=1)
    slices = _linear_weights(suvr, up, rows) @ planes @ _linear_weights(suvr, 0, columns).T
    return np.clip(slices / SUVR_WINDOW, 0, 1)


def _linear_weights(volume: Volume, axis: int, positions: Array) -> Array:
    return linear_weights((positions - volume.affine[axis, 3]) / volume.affine[axis, axis], volume.data.shape[axis])
