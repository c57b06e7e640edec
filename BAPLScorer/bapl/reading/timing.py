"""Which frames of a scan to use, and how much each weighs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bapl.reading.acquisition import Timing
from bapl.tracers import TRACERS
from bapl.volume import Array

# Minutes after injection at which imaging may start: the label's range, or the standard start give or take ten.
START_RANGES = {"fbb": (45, 130), "fbp": (30, 60), "fmm": (60, 120), "nav": (40, 60), "pib": (40, 60)}
_PLAUSIBLE_UPTAKE_MINUTES = (-10, 360)
_LONGEST_FRAME_MINUTES = 180
_LONGEST_LATE_SCAN_MINUTES = 45


@dataclass(frozen=True)
class FramePlan:
    weights: dict[int, float]
    """By frame index, ascending."""
    uptake_minutes: float | None = None
    doubts: tuple[str, ...] = ()


def plan_frames(timings: Sequence[Timing], frame_count: int, tracer: str) -> FramePlan:
    """Of a header and a sidecar, follow the one that tells more."""
    usable = [_in_minutes(timing, frame_count) for timing in (*timings, Timing())]
    starts, durations, injected = max(usable, key=lambda known: (known[2], known[0] is not None, known[1] is not None))
    kept = np.arange(frame_count)
    doubts = []
    if starts is not None and frame_count > 1 and len(set(starts)) == frame_count:
        if durations is None:
            durations = _durations_from(starts)
        middles = starts + durations / 2
        first, last = TRACERS[tracer].window_minutes
        if injected:
            kept = _nearest_frames(middles, durations, (first + last) / 2, last - first)
        elif (span := (starts + durations).max() - starts.min()) > _LONGEST_LATE_SCAN_MINUTES:
            kept = _nearest_frames(middles, durations, middles.max(), last - first)
            doubts.append(
                f"The injection time is unknown and the scan lasts {span:.0f} minutes, so its last "
                f"{durations[kept].sum():.0f} minutes were used. Check that they are the tracer's late window."
            )
    uptake = round(float(starts[kept].min()), 1) if starts is not None and injected else None
    earliest, latest = START_RANGES[tracer]
    if uptake is not None and not earliest <= round(uptake) <= latest:
        doubts.append(
            f"The uptake time is outside the tracer's window: imaging began {round(uptake)} minutes after injection, "
            f"and {TRACERS[tracer].name} needs a start at {earliest} to {latest} minutes."
        )
    weights = {int(index): 1.0 if durations is None else float(durations[index]) for index in kept}
    return FramePlan(weights, uptake, tuple(doubts))


def _in_minutes(timing: Timing, frame_count: int) -> tuple[Array | None, Array | None, bool]:
    """Starts, durations, and whether the starts count from the injection. What is implausible becomes unknown."""
    starts = np.array(timing.starts or (), dtype=float) / 60
    durations = np.array(timing.durations or (), dtype=float) / 60
    if frame_count == 1 and starts.size:  # a summed image often keeps the times of the frames that went into it
        starts = starts.min(keepdims=True)
    timed = durations.size == frame_count and bool(((durations > 0) & (durations <= _LONGEST_FRAME_MINUTES)).all())
    earliest, latest = _PLAUSIBLE_UPTAKE_MINUTES
    if starts.size == 1:  # only the start of the whole scan is known
        starts = starts + (np.cumsum(durations) - durations if timed else np.zeros(frame_count))
    if starts.size != frame_count or not np.isfinite(starts).all() or np.ptp(starts) > latest:
        return None, durations if timed else None, False
    injected = timing.injection is not None and earliest <= starts.min() - timing.injection / 60 <= latest
    if timing.injection is not None and injected:
        starts = starts - timing.injection / 60
    return starts, durations if timed else None, injected


def _durations_from(starts: Array) -> Array:
    """Each frame lasts until the next. The last, and any before a break, last as long as the frame before."""
    order = np.argsort(starts)
    gaps = np.diff(starts[order])
    gaps = np.where(gaps > 20, np.append(gaps.min(), gaps[:-1]), gaps)
    return np.append(gaps, gaps[-1])[np.argsort(order)]


def _nearest_frames(middles: Array, durations: Array, centre: float, length: float) -> Array:
    """The frames nearest to `centre` that make up `length` minutes, without reaching across a break."""
    order = np.argsort(np.abs(middles - centre), kind="stable")
    order = order[np.abs(middles[order] - middles[order[0]]) < length]
    needed = np.count_nonzero(np.cumsum(durations[order]) - durations[order] / 2 <= length)
    return np.sort(order[: max(needed, 1)])
