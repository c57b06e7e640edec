"""Voxels that are already in memory, or behind an array-like proxy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bapl.errors import RefusedError
from bapl.reading.acquisition import Acquisition
from bapl.reading.limits import checked_size
from bapl.volume import Array

COLOUR_IMAGE = "The image holds colours or vectors, not PET values. Export the PET series itself, not a screen capture."


def check_voxel_type(voxel_type: np.dtype[Any]) -> None:
    if voxel_type.kind not in "buif":
        raise RefusedError(COLOUR_IMAGE)


def from_array(format_name: str, voxels: Any, affine: Array, doubts: tuple[str, ...] = ()) -> Acquisition:
    """`voxels` is indexed [i, j, k] or [i, j, k, frame]."""
    check_voxel_type(voxels.dtype)
    shape, frame_count = checked_size(voxels.shape, voxels.dtype.itemsize)

    def read_frames(indices: Sequence[int]) -> Iterator[Array]:
        for index in indices:
            frame = tuple(index if size > 1 else 0 for size in voxels.shape[3:])
            yield np.asarray(voxels[(..., *frame)], dtype=np.float32)

    return Acquisition(format_name, shape, np.array(affine, dtype=float), frame_count, read_frames, doubts=doubts)
