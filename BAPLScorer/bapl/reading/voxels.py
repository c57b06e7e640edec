"""Makes a frame's values safe to compute with."""

import math

import numpy as np

from bapl.volume import Array

_SAFE_PEAKS = (1e-6, 1e12)  # squares and their sums stay well inside single precision
_TOLERATED_HOLES = 0.01


def without_gaps(frame: Array) -> tuple[Array, bool]:
    """The frame with zero for each NaN or infinity, and whether many of those lay inside the head."""
    if np.isfinite(frame.min()) and np.isfinite(frame.max()):
        return frame, False
    known = np.isfinite(frame)
    frame = np.where(known, frame, np.float32(0))
    sparse = (slice(None, None, 2),) * 3
    values = frame[sparse]
    bright = values > values.mean(where=values > 0, dtype=float) if values.max() > 0 else values > 0
    holes = ~known[sparse]
    for axis in range(3):
        holes &= np.logical_or.accumulate(bright, axis)
        holes &= np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis)
    return frame, bool(holes.sum() > _TOLERATED_HOLES * bright.sum())


def safe_scale(peak: float) -> float:
    """A power of two, so that no ratio changes; 1 for the units of any real scanner."""
    return 1.0 if _SAFE_PEAKS[0] <= peak <= _SAFE_PEAKS[1] else 2.0 ** min(-round(math.log2(peak)), 126)
