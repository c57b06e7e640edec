"""One static image from a scan's frames, with only the running sum and one frame in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bapl.errors import RefusedError
from bapl.reading.acquisition import Acquisition
from bapl.reading.motion import HeadTracker
from bapl.reading.voxels import safe_scale, without_gaps
from bapl.volume import Array, Volume

STRONG_MOTION_MM = 5.0
_NEGLIGIBLE_MOTION_MM = 0.5  # below this, interpolation blurs more than the motion did
_LEAST_LIKENESS = 0.8
_GREATEST_BRIGHTNESS_RATIO = 2.5


@dataclass(frozen=True, eq=False)
class StaticImage:
    volume: Volume
    frames_used: tuple[int, ...]
    doubts: tuple[str, ...]


def combine_frames(acquisition: Acquisition, weights: dict[int, float]) -> StaticImage:
    """The weighted mean of the frames, with the head where it is in the first of them."""
    mean = _AlignedMean(acquisition.affine)
    used: list[int] = []
    doubts: list[str] = []
    scale = None
    frames = acquisition.frames(list(weights))
    for index, weight in weights.items():
        frame, has_holes = without_gaps(next(frames))
        if has_holes and not doubts:
            doubts.append("Some voxels inside the head hold no value (NaN). They were counted as zero.")
        peak = float(frame.max())
        if peak > 0 and peak > frame.min():
            scale = scale or safe_scale(peak)
            mean.add(frame if scale == 1 else frame * np.float32(scale), weight)
            used.append(index)
        del frame  # before the next one is read
    next(frames, None)  # lets the reader check the end of the file
    if not used:
        raise RefusedError("The image is empty: it shows no activity.")
    if len(used) < len(weights):
        doubts.append(f"Empty frames were left out: {len(weights) - len(used)} of {len(weights)}.")
    return StaticImage(mean.volume(), tuple(used), (*doubts, *mean.doubts()))


class _AlignedMean:
    def __init__(self, affine: Array) -> None:
        self._affine = affine
        self._sum: Array = np.empty(0)
        self._weight = 0.0
        self._tracker: HeadTracker | None = None
        self._brightness: list[float] = []
        self._farthest_mm = 0.0
        self._all_alike = True

    def add(self, frame: Array, weight: float) -> None:
        if not self._weight:  # a static scan is passed on as it is, with no copy
            self._sum, self._weight = frame, weight
            return
        if self._tracker is None:
            self._tracker = HeadTracker(Volume(self._sum, self._affine))
            self._brightness.append(float(self._sum.mean()))
            self._sum = self._sum * np.float32(self._weight)
        self._brightness.append(float(frame.mean()))
        self._weight += weight
        volume = Volume(frame, self._affine)
        motion = self._tracker.track(volume)
        for plane in range(frame.shape[2]):  # by planes, to need no temporary frame
            self._sum[:, :, plane] += frame[:, :, plane] * np.float32(weight)
        if not motion.likeness >= _LEAST_LIKENESS:
            self._all_alike = False
        elif motion.distance_mm > _NEGLIGIBLE_MOTION_MM:
            self._farthest_mm = max(self._farthest_mm, motion.distance_mm)
            box, values = self._tracker.undo(volume, motion)
            self._sum[box] += (values - frame[box]) * np.float32(weight)

    def volume(self) -> Volume:
        return Volume(self._sum if self._tracker is None else self._sum / np.float32(self._weight), self._affine)

    def doubts(self) -> Iterator[str]:
        if self._farthest_mm > STRONG_MOTION_MM:
            yield (
                f"The head moved by {self._farthest_mm:.0f} mm between frames. The frames were realigned, "
                "but blur within a frame and a shifted attenuation map can still mimic amyloid."
            )
        if not self._all_alike or max(self._brightness, default=0) > _GREATEST_BRIGHTNESS_RATIO * min(
            self._brightness, default=0
        ):
            yield (
                "The averaged frames differ too much to be one late scan; some may be early frames. "
                "Supply the frame and injection times, or the late frames alone."
            )
