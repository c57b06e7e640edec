"""Finds the head from image content, whatever the origin, the tilt and the rest of the body in view."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage

from bapl.registration.fit import TYPICAL_SCALE, Fit, Schedule, fit_template
from bapl.registration.template import MARGIN_MM, coarse_template
from bapl.volume import Array, Volume, apply_affine

BRAIN_CENTRE = np.array([0.0, -20.0, 10.0])
MAX_BLOBS = 8
CONVINCING = 0.85
"""A quality that no wrong place or pose reaches, so that the search can stop."""

_PITCHES, _ROLLS_AND_YAWS = (-50, -30, -10, 10, 30, 50), (-28, 0, 28)
_SHIFTS_MM = np.array([(0, y, z) for y in (-14, 0, 14) for z in (-16, 0, 16, 32)])
_NEARLY_RIGID = Schedule(iterations=8, shape_stiffness=2e5)
_AFFINE = Schedule(iterations=6, shape_stiffness=1e4)


def locate_head(coarse: Volume) -> Fit:
    """The best affine fit of the coarse template, from the most promising places and poses."""
    ranked = sorted((start for centre in _blobs(coarse) for start in _best_poses(coarse, centre)), key=lambda s: -s[0])
    fits = []
    for _, start in ranked[:8]:
        fits.append(settle(coarse, start))
        if head_quality(fits[-1]) > CONVINCING:
            break
    return max(fits, key=head_quality)


def settle(coarse: Volume, start: Array) -> Fit:
    """The affine fit nearest to a rough pose."""
    for schedule in (_NEARLY_RIGID, _AFFINE):
        fit = fit_template(coarse, coarse_template(), start, schedule)
        start = fit.transform.affine
    return fit


def head_quality(fit: Fit) -> float:
    """Agreement with the template, marked down where little of the brain is in view or the shape is not a head's."""
    stretches = np.linalg.svd(fit.transform.affine[:3, :3], compute_uv=False) / TYPICAL_SCALE
    distortion = max(0.0, float(np.abs(stretches - 1).max()) - 0.2)
    return fit.correlation(MARGIN_MM / 2) - max(0.0, 0.8 - fit.brain_coverage) - distortion


def rotation(pitch: float, roll: float, yaw: float) -> Array:
    """A rotation matrix from degrees about the x, y and z axes."""
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians([pitch, roll, yaw])):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        turn = np.eye(3)
        turn[first, first] = turn[second, second] = np.cos(angle)
        turn[second, first], turn[first, second] = np.sin(angle), -np.sin(angle)
        matrix = turn @ matrix
    return matrix


def _blobs(coarse: Volume) -> Array:
    """Centres of brain-sized bright bodies. The square root keeps a hot organ from drowning its neighbours."""
    small = Volume(np.sqrt(np.clip(np.nan_to_num(coarse.data), 0, None)), coarse.affine).binned(13)
    inner, outer = (ndimage.gaussian_filter(small.data, mm / small.spacing, mode="constant") for mm in (28, 50))
    response = inner - outer
    window = (40 / small.spacing).astype(int) * 2 + 1
    peaks = np.argwhere((response == ndimage.maximum_filter(response, window)) & (response >= 0.05 * response.max()))
    if not len(peaks):
        peaks = np.array([response.shape]) // 2
    return apply_affine(small.affine, peaks[np.argsort(-response[tuple(peaks.T)])[:MAX_BLOBS]])


def _best_poses(coarse: Volume, centre: Array) -> list[tuple[float, Array]]:
    """The four poses around a centre that look most like a negative or a positive scan, with their correlation."""
    points, patterns, turns = _probe()
    offsets = (points - BRAIN_CENTRE) @ turns.transpose(0, 2, 1)
    values = coarse.sample((centre + _SHIFTS_MM[:, None, None] + offsets).astype(np.float32), order=0, outside=np.nan)
    seen = np.isfinite(values).astype(np.float32)
    values = np.sqrt(np.clip(np.nan_to_num(values), 0, None))
    count = np.maximum(seen.sum(axis=-1, keepdims=True), 1)
    values = (values - values.sum(axis=-1, keepdims=True) / count) * seen
    pattern_spread = seen @ patterns**2 - (seen @ patterns) ** 2 / count
    correlation = values @ patterns / np.sqrt((values**2).sum(axis=-1, keepdims=True) * pattern_spread.clip(0) + 1e-9)
    scores = correlation.max(axis=-1) - np.maximum(0, 0.7 - seen.mean(axis=-1))

    poses = []
    for turn in np.argsort(-scores.max(axis=0))[:4]:
        shift = scores[:, turn].argmax()
        pose = np.eye(4)
        pose[:3, :3] = turns[turn]
        pose[:3, 3] = centre + _SHIFTS_MM[shift] - turns[turn] @ BRAIN_CENTRE
        poses.append((float(scores[shift, turn]), pose))
    return poses


@cache
def _probe() -> tuple[Array, Array, Array]:
    """A few hundred template points, a negative and a positive scan's values there, and the rotations to try."""
    template = coarse_template()
    used = template.weights > 0
    sparse = np.s_[::17]
    patterns = [template.mix(np.array([cortex, 0.8, 2.0, 0.5, 0, 0])).data[used][sparse] for cortex in (0.9, 2.2)]
    turns = [rotation(*angles) for angles in product(_PITCHES, _ROLLS_AND_YAWS, _ROLLS_AND_YAWS)]
    return template.points[used][sparse], np.sqrt(np.column_stack(patterns)), TYPICAL_SCALE * np.array(turns)
