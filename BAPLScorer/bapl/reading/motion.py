"""Rigid head motion between frames: Gauss-Newton on a fixed set of points, so quick and repeatable."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bapl.volume import Array, Volume, apply_affine

_WORKING_SPACING_MM = 5.0
_BLURS_MM = (20.0, 9.0)
_POINTS = 6000
_HEAD_HEIGHT_MM = 170.0
_MARGIN_MM = 30.0
_EDGE_MM = 6.0
_MAX_STEPS = 25
_CONVERGED_MM = 0.02


@dataclass(frozen=True, eq=False)
class Motion:
    transform: Array
    """From a position in the reference frame to the same tissue in the moved frame."""
    distance_mm: float
    """The mean displacement over the head."""
    likeness: float
    """The correlation of the two frames once aligned."""


class HeadTracker:
    """Measures how far the head in later frames has moved from where it is in `reference`."""

    def __init__(self, reference: Volume) -> None:
        levels = _levels(reference)
        head = _head_points(levels[0])
        self._centre = head.mean(axis=0)
        self._points = head[:: max(1, len(head) // _POINTS)]
        self._bounds = head.min(axis=0), head.max(axis=0)
        self._designs = [self._design(level) for level in levels]
        self._inside = _well_inside(levels[0], self._points)

    def track(self, frame: Volume) -> Motion:
        transform = np.eye(4)
        for level, design in zip(_levels(frame), self._designs, strict=True):
            for _ in range(_MAX_STEPS):
                moved = apply_affine(transform, self._points)
                seen = self._inside & _well_inside(level, moved)
                rows, values = design[seen], level.sample(moved[seen])
                if len(values) < 100:
                    return Motion(np.eye(4), 0.0, 0.0)
                *step, gain, _offset = np.linalg.lstsq(rows.T @ rows, rows.T @ values, rcond=None)[0]
                if gain <= 0:
                    return Motion(np.eye(4), 0.0, 0.0)
                update = self._rigid(-np.array(step) / gain)
                transform = transform @ update
                if self._distance(update) < _CONVERGED_MM:
                    break
        return Motion(transform, self._distance(transform), float(np.corrcoef(rows[:, 6], values)[0, 1]))

    def undo(self, frame: Volume, motion: Motion) -> tuple[tuple[slice, ...], Array]:
        """The box of voxels around the head, and its values with the head moved back."""
        low, high = self._bounds
        corners = frame.indices(
            np.array(list(itertools.product(*zip(low - _MARGIN_MM, high + _MARGIN_MM, strict=True))))
        )
        first = np.clip(np.floor(corners.min(axis=0)), 0, frame.data.shape).astype(int)
        end = np.clip(np.ceil(corners.max(axis=0)) + 1, 0, frame.data.shape).astype(int)
        voxel_map = np.linalg.inv(frame.affine) @ motion.transform @ frame.affine
        offset = apply_affine(voxel_map, first.astype(float))
        # Transposed, because frames are stored with their first axis fastest and scipy walks the last axis first.
        values = ndimage.affine_transform(
            frame.data.T, voxel_map[2::-1, 2::-1], offset[::-1], tuple(end - first)[::-1], order=1, mode="nearest"
        )
        return tuple(map(slice, first, end)), values.T

    def _design(self, level: Volume) -> Array:
        """How the values at the points change with three shifts, three turns, a gain and an offset."""
        steps = np.eye(3) * 2.0
        gradient = np.stack(
            [level.sample(self._points + step) - level.sample(self._points - step) for step in steps], 1
        )
        gradient = gradient / 4.0
        turning = np.cross(self._points - self._centre, gradient)
        return np.column_stack([gradient, turning, level.sample(self._points), np.ones(len(gradient))])

    def _rigid(self, step: Array) -> Array:
        half_turn = np.cross(np.eye(3), step[3:] / 2)
        transform = np.eye(4)
        transform[:3, :3] = np.linalg.solve(np.eye(3) - half_turn, np.eye(3) + half_turn)  # Cayley: a true rotation
        transform[:3, 3] = self._centre + step[:3] - transform[:3, :3] @ self._centre
        return transform

    def _distance(self, transform: Array) -> float:
        return float(np.linalg.norm(apply_affine(transform, self._points) - self._points, axis=1).mean())


def _levels(frame: Volume) -> list[Volume]:
    """Blurred copies, free of the frame's units. The root keeps hot glands and organs from outweighing the brain."""
    small = frame.binned(_WORKING_SPACING_MM)
    small = Volume(small.data / max(float(small.data.max()), np.finfo(np.float32).tiny), small.affine)
    return [Volume(np.sqrt(small.blurred(fwhm).data.clip(0)), small.affine) for fwhm in _BLURS_MM]


def _head_points(level: Volume) -> Array:
    """The top of whatever body is in view: the trunk does not move with the head."""
    values = level.data
    typical = values[values >= values.mean()].mean()
    points = apply_affine(level.affine, np.argwhere(values >= 0.8 * typical).astype(float))
    return points[points[:, 2] >= np.percentile(points[:, 2], 99.5) - _HEAD_HEIGHT_MM]


def _well_inside(level: Volume, points: Array) -> Array:
    """The scanner's end slices are noisy, and they stay put when the head moves."""
    indices, margin = level.indices(points), _EDGE_MM / level.spacing
    return ((indices >= margin) & (indices <= np.array(level.data.shape) - 1 - margin)).all(axis=1)
