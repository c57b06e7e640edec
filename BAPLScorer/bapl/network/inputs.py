"""The step between cut slices and the first layer, shared by training and by both runtimes."""

from functools import cache

import numpy as np

from bapl.slabs import SLICE_PIXELS
from bapl.volume import Array


def shrink(slices: Array, working_size: int) -> Array:
    """Resize (n, 224, 224) slices. At 128 a pixel is 1.25 mm, still finer than the atlas grid they were cut from."""
    slices = np.asarray(slices, np.float32)
    if working_size == SLICE_PIXELS:
        return slices
    weights = _resampling(working_size)
    return weights @ slices @ weights.T


@cache
def _resampling(size: int) -> Array:
    ratio = SLICE_PIXELS / size
    centres = (np.arange(size) + 0.5) * ratio - 0.5
    tents = np.maximum(1 - np.abs(centres[:, None] - np.arange(SLICE_PIXELS)) / ratio, 0)
    return (tents / tents.sum(axis=1, keepdims=True)).astype(np.float32)
