"""Puts the slices of a scan in order, in space and in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from bapl.errors import RefusedError
from bapl.reading.acquisition import Timing
from bapl.reading.dicom.series import Grid, Series, Slice
from bapl.reading.dicom.tags import seconds_after
from bapl.volume import RAS_TO_LPS, Array

_SAME_POSITION_MM = 0.05
_POSITION_TOLERANCE = 0.2  # of a slice step: headers round positions to as little as one decimal


@dataclass(frozen=True, eq=False)
class Stack:
    frames: list[list[Slice]]
    affine: Array
    timing: Timing


def build_stack(parts: Sequence[Series], grid: Grid, same_pixels: Callable[[Slice, Slice], bool]) -> Stack:
    along_row, along_column = np.reshape(grid.orientation, (2, 3))
    normal = np.cross(along_row, along_column)
    clock = next((image.time_of_day for image in parts[0].slices if image.time_of_day is not None), 0.0)
    frames = [
        frame for part in parts for frame in _frames(_without_duplicates(part.slices, same_pixels), normal, clock)
    ]
    if len({len(frame) for frame in frames}) > 1:
        raise _missing("some frames have fewer slices than others")
    frames.sort(key=lambda frame: _when(frame[len(frame) // 2], clock)[:2])
    positions = np.array([image.position for image in frames[0]])
    lps = np.eye(4)
    lps[:3, 0] = along_row * grid.pixel_spacing[1]
    lps[:3, 1] = along_column * grid.pixel_spacing[0]
    lps[:3, 2] = _slice_step(positions) if len(positions) > 1 else normal
    lps[:3, 3] = positions[0]
    return Stack(frames, RAS_TO_LPS @ lps, _timing(frames, parts[0].header.timing.injection, clock))


def _missing(evidence: str) -> RefusedError:
    return RefusedError(f"Slices are missing from the series: {evidence}. Copy or export it again.")


def _without_duplicates(slices: list[Slice], same_pixels: Callable[[Slice, Slice], bool]) -> list[Slice]:
    """A copy may have been given a new UID, and then only its pixels tell it from another frame's slice."""
    kept: dict[tuple[object, ...], list[Slice]] = {}
    for image in slices:
        twins = kept.setdefault(image.place_and_time, [])
        if not any(twin.instance_uid == image.instance_uid or same_pixels(twin, image) for twin in twins):
            twins.append(image)
    return [image for twins in kept.values() for image in twins]


def _when(image: Slice, clock: float) -> tuple[float, ...]:
    time = 0.0 if image.time_of_day is None else seconds_after(image.time_of_day, clock)
    return time, image.reference_time_s or 0.0, *image.numbering


def _frames(slices: list[Slice], normal: Array, clock: float) -> list[list[Slice]]:
    """Frames are told by repeated positions, never by times: a moving bed gives each slice a time of its own."""
    heights = np.array([image.position for image in slices]) @ normal
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_POSITION_MM) + 1)
    if len({len(place) for place in places}) > 1:
        raise _missing("some frames have fewer slices than others")
    in_time = [sorted((slices[index] for index in place), key=lambda image: _when(image, clock)) for place in places]
    return [list(frame) for frame in zip(*in_time, strict=True)]


def _slice_step(positions: Array) -> Array:
    """From the positions, since SliceThickness often differs from the step."""
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.max() > 1.5 * gaps.min():
        raise _missing(f"there is a gap of {gaps.max():.1f} mm between slices that are {gaps.min():.1f} mm apart")
    even = np.linspace(positions[0], positions[-1], len(positions))
    if np.linalg.norm(positions - even, axis=1).max() > _POSITION_TOLERANCE * gaps.mean():
        raise RefusedError("The slices of the series are unevenly spaced. Export the original PET series.")
    return even[1] - even[0]


def _timing(frames: list[list[Slice]], injection: float | None, clock: float) -> Timing:
    def per_frame(value: Callable[[Slice], float | None]) -> list[float] | None:
        known = [[number for image in frame if (number := value(image)) is not None] for frame in frames]
        return [median(numbers) for numbers in known] if all(known) else None

    starts = per_frame(lambda image: None if image.time_of_day is None else seconds_after(image.time_of_day, clock))
    durations = per_frame(lambda image: image.duration_s)
    references = per_frame(lambda image: image.reference_time_s)
    injection = None if starts is None or injection is None else seconds_after(injection, clock)
    if references and len(set(starts or [0])) == 1 and len(set(references)) > 1:
        # Every frame carries the scan's start. The reference time is each frame's start (GE) or middle (others).
        offsets = np.array(references)
        if references[0] > 0 and durations:
            offsets -= np.array(durations) / 2
        starts = list(offsets - offsets[0] + (starts[0] if starts else 0))
    return Timing(starts, durations, injection)
