"""A digest of a volume that does not depend on the format or the axis order in which it arrived."""

import hashlib

import numpy as np

from bapl.volume import Volume, apply_affine

_GEOMETRY_STEP_MM = 0.5
# Formats round positions differently. Real values cluster on round numbers, so keep the steps' edges off those.
_STEP_OFFSET = 0.381966


def volume_digest(volume: Volume) -> str:
    """SHA-256 of the geometry and of exact checksums of every column and slice, so that any changed voxel shows.

    Integer sums are the same in any order, which spares a reordered copy, and cost a fraction of hashing the voxels.
    """
    canonical = volume.canonical()
    bits = canonical.data.view(np.uint32)
    shape = np.array(bits.shape)
    placement = np.vstack([canonical.affine[:3, :3] * shape, apply_affine(canonical.affine, (shape - 1) / 2)])
    digest = hashlib.sha256(shape.astype("<i8").tobytes())
    digest.update(np.floor(placement / _GEOMETRY_STEP_MM + _STEP_OFFSET).astype("<f8").tobytes())
    for axes in ((2,), (0, 1)):
        digest.update(bits.sum(axis=axes, dtype=np.uint32).astype("<u4").tobytes())
    return digest.hexdigest()
