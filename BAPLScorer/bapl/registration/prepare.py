"""The small, evenly scaled copies of a scan that the registration works on."""

from itertools import product

import numpy as np

from bapl.atlas import GRID_AFFINE, GRID_SHAPE
from bapl.errors import RefusedError
from bapl.threads import in_threads
from bapl.volume import Array, Volume, apply_affine

COARSE_SPACING_MM, COARSE_BLUR_MM = 6.5, 12.0
HEAD_SPACING_MM, FINE_BLUR_MM = 2.2, 5.0
_CROP_MARGIN_MM = 10


def coarse_copy(scan: Volume) -> Volume:
    binned = scan.binned(COARSE_SPACING_MM)
    return Volume(binned.data / _brightness(binned.data), binned.affine).blurred(COARSE_BLUR_MM)


def head_crop(scan: Volume, pose: Array) -> Volume:
    """The part of the scan that the atlas grid covers, with voxels of about 2 mm."""
    corners = apply_affine(GRID_AFFINE, np.array(list(product(*((0, size - 1) for size in GRID_SHAPE)))))
    indices = scan.indices(apply_affine(pose, corners))
    margin = _CROP_MARGIN_MM / scan.spacing
    low = np.clip(indices.min(axis=0) - margin, 0, np.subtract(scan.data.shape, 2)).astype(int)
    low -= low % 6  # so that the bins do not depend on the pose
    high = np.maximum(indices.max(axis=0) + margin, low + 2).astype(int)
    shift = np.eye(4)
    shift[:3, 3] = low
    return Volume(scan.data[tuple(map(slice, low, high))], scan.affine @ shift).binned(HEAD_SPACING_MM)


def fine_copy(head: Volume) -> Volume:
    """Lightly blurred, and NaN where zeros show that the image was padded, masked or cut."""
    images = ((head.data != 0).astype(np.float32), head.data / _brightness(head.data))
    measured, blurred = in_threads(lambda data: Volume(data, head.affine).blurred(FINE_BLUR_MM).data, images)
    return Volume(blurred / np.where(measured > 0.6, measured, np.float32(np.nan)), head.affine)


def _brightness(data: Array) -> np.float32:
    """The intensity-weighted mean, which does not depend on how much air is in view."""
    positive = data[data > 0].astype(float)
    if not positive.size:
        raise RefusedError("The image is empty: it holds no activity.")
    return np.float32(np.dot(positive, positive) / positive.sum())
