"""The sizes that an input may have. They are checked from headers, before any voxel is read."""

import math
from collections.abc import Sequence

import numpy as np

from bapl.errors import RefusedError
from bapl.volume import Array

MAX_VOXELS = 300_000_000
MAX_FRAMES = 1_000
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 16_000_000_000
MAX_WHOLE_FILE_BYTES = 2_000_000_000
"""For the formats whose library cannot read one frame at a time."""
MAX_DEFLATED_DICOM_BYTES = 200_000_000
"""pydicom inflates such a file whole, even to read its header."""
MAX_HEADER_BYTES = 64_000_000
MIN_SLICES = 8
VOXEL_SIZE_RANGE_MM = (0.1, 20.0)


def checked_size(
    shape: Sequence[int], bytes_per_voxel: int, max_bytes: int = MAX_UNPACKED_BYTES
) -> tuple[tuple[int, int, int], int]:
    """Split an image's shape into its grid and its number of frames."""
    sizes = [int(size) for size in shape]
    if not sizes or min(sizes) < 1:
        raise RefusedError("The image is empty: it has no voxels.")
    i, j, k = [*sizes, 1, 1][:3]
    frames = math.prod(sizes[3:])
    check_voxels(i * j * k)
    check_frames(frames)
    check_unpacked(i * j * k * frames * bytes_per_voxel, max_bytes)
    if min(i, j, k) < MIN_SLICES:
        raise RefusedError(
            f"The image is 2D or only a few slices thick ({i} x {j} x {k} voxels). Export the whole PET volume."
        )
    if sum(size > 1 for size in sizes[3:]) > 1:
        raise RefusedError("The image has more dimensions than space and time, so it is not a PET scan.")
    return (i, j, k), frames


def check_voxels(count: int) -> None:
    if count > MAX_VOXELS:
        raise RefusedError(f"The image is too large: {count:,} voxels a frame, and the limit is {MAX_VOXELS:,}.")


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise RefusedError(f"The scan has too many frames: {count:,}, and the limit is {MAX_FRAMES:,}.")


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise RefusedError(f"The input holds too many files: the limit is {MAX_FILES:,}. Give one study at a time.")


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size > limit:
        raise RefusedError(f"The input is too large: more than the limit of {limit / 1e9:g} GB unpacked.")


def spans_space(affine: Array) -> bool:
    """Whether the three axes are finite and far from parallel."""
    if affine.shape != (4, 4) or not np.isfinite(affine).all():
        return False
    axes = affine[:3, :3]
    return bool(abs(np.linalg.det(axes)) > 0.5 * np.linalg.norm(axes, axis=0).prod())


def check_geometry(affine: Array) -> None:
    if not spans_space(affine):
        raise RefusedError("The header gives no usable voxel size or orientation. Export the scan again.")
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if spacing.min() < VOXEL_SIZE_RANGE_MM[0] or spacing.max() > VOXEL_SIZE_RANGE_MM[1]:
        size = " x ".join(f"{step:.3g}" for step in spacing)
        raise RefusedError(f"The header gives an impossible voxel size of {size} mm. Export the scan again.")
