"""Where the plaque lies, and the grade that its true extent earns.

A load of 0 is amyloid-free grey matter, and 1 is as bright as white matter. Nothing here knows of the slabs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from bapl.atlas import REGIONS
from bapl.measure import SCORE_SHARES
from bapl.volume import Array
from bapl_train.simulation.anatomy import HEAD_SHAPE, Cortex
from bapl_train.simulation.fields import blob, smooth_field

PLANE_POSITIONS_MM = np.arange(-85.0, 56.0)
VISIBLE_AREA_MM2 = 100.0
"""The raised cortex of one region that a slice must hold to show it."""

# Where uptake starts (Bullich 2021): precuneus, cingulate, frontal and inferior lateral temporal cortex.
_EARLY_SITES = ((6, -55, 34), (6, 45, -5), (30, 45, 15), (58, -28, -15), (48, -55, 35))


@dataclass(frozen=True)
class Readers:
    """The rule by which a site's readers grade the true uptake."""

    raised_load: float = 0.4
    """Spread evenly, this is about 30 Centiloid. It measures a little lower, since atrophy thins the cortex."""
    score_shares: tuple[float, float] = SCORE_SHARES


@dataclass(frozen=True, eq=False)
class Truth:
    grade: int
    raised_shares: tuple[float, ...]
    """In the order of the atlas's REGIONS, as are the scores."""
    scores: tuple[int, ...]
    plane_grades: Array
    """What the coronal slice at each of PLANE_POSITIONS_MM shows."""


def draw_load(random: np.random.Generator, cortex: Cortex, grade: int, readers: Readers, side: str | None) -> Array:
    """A load for each voxel of cortex that the readers give this grade; on one side only if `side` is given."""
    patterns = (_sparse, _focal, _confluent)
    hemisphere = 1.0 if side is None else _hemisphere(cortex, side)
    for attempt in range(200):
        # Readers with other thresholds find their grades in the neighbouring patterns too.
        usual = readers == Readers() or (attempt % 3 == 2)
        load = patterns[grade - 1 if usual else random.integers(3)](random, cortex) * hemisphere
        if grade_load(load, cortex, readers).grade == grade:
            return load.astype(np.float32)
    raise ValueError(f"These readers give no simulated pattern the grade {grade}.")


def grade_load(load: Array, cortex: Cortex, readers: Readers) -> Truth:
    # The cortex, and the raised cortex, of each region in each coronal plane, in square millimetres.
    plane = np.round(cortex.mni[:, 1]).astype(int) + 128
    areas, raised_areas = (
        np.bincount(cortex.region.astype(int) * 256 + plane, 8 * weights, 256 * (len(REGIONS) + 1)).reshape(-1, 256)[1:]
        for weights in (cortex.share, cortex.share * (load >= readers.raised_load))
    )
    shares = raised_areas.sum(axis=1) / areas.sum(axis=1)
    scores = 1 + np.searchsorted(readers.score_shares, shares, side="right")
    grade = int(scores.max())

    planes = PLANE_POSITIONS_MM.astype(int) + 128
    areas, raised_areas = (ndimage.gaussian_filter1d(part, 1.5)[:, planes] for part in (areas, raised_areas))
    shown = raised_areas >= VISIBLE_AREA_MM2
    confluent = shown & (scores[:, None] == 3) & (raised_areas >= 0.8 * readers.score_shares[1] * areas)
    plane_grades = np.minimum(1 + shown.any(axis=0) + confluent.any(axis=0), grade)
    return Truth(grade, tuple(shares.tolist()), tuple(scores.tolist()), plane_grades)


def _sparse(random: np.random.Generator, cortex: Cortex) -> Array:
    """No plaque, or too little to see: a faint diffuse rise, at times with a faint patch."""
    load = random.choice([0, 0.22]) * random.beta(1.2, 2) * _usual_spread(cortex) * _mottle(random, cortex, 0.25)
    if random.random() < 0.25:
        load = np.maximum(load, random.uniform(0.1, 0.3) * _patches(random, cortex, random.uniform(0.05, 0.4)))
    return load


def _focal(random: np.random.Generator, cortex: Cortex) -> Array:
    """One or more patches, which take up a small to a large minority of the worst region."""
    extent = 0.15 + 0.33 * random.beta(2.2, 2.8)
    peak = random.uniform(0.7, 1.45) * _mottle(random, cortex, 0.1)
    return np.maximum(_sparse(random, cortex), peak * _patches(random, cortex, extent))


def _confluent(random: np.random.Generator, cortex: Cortex) -> Array:
    """Mostly the whole association cortex; at times one side, or a few whole lobes."""
    kind = random.random()
    if kind < 0.22:
        peak = random.uniform(0.7, 1.6) * _mottle(random, cortex, 0.1)
        patches = _patches(random, cortex, 0.52 + 0.45 * random.beta(2.5, 1.8), radius_mm=(22, 40))
        return np.maximum(_sparse(random, cortex), peak * patches)
    load = (0.45 + 1.9 * random.beta(2, 2.6)) * _usual_spread(cortex) * _mottle(random, cortex, 0.2)
    weaker_side = random.uniform(0.05, 0.5) if kind < 0.36 else random.uniform(0.8, 1.0)
    return load * (1 - (1 - weaker_side) * _hemisphere(cortex, random.choice(["left", "right"])))


def _patches(
    random: np.random.Generator, cortex: Cortex, extent: float, radius_mm: tuple[float, float] = (13, 26)
) -> Array:
    """Soft-edged patches from 0 to 1, grown until they cover `extent` of the worst region."""
    numbers = range(1, len(REGIONS) + 1)
    affinity = np.zeros(len(cortex.mni), np.float32)
    one_side = random.choice([-1, 0, 1], p=[0.2, 0.6, 0.2])
    for _ in range(random.integers(1, 6)):
        if random.random() < 0.5:
            centre = _EARLY_SITES[random.integers(len(_EARLY_SITES))] + random.normal(0, 7, 3)
        else:
            centre = random.choice(cortex.mni[cortex.region == random.choice(numbers)])
        centre[0] = abs(centre[0]) * (one_side or random.choice([-1, 1]))
        radii = random.uniform(*radius_mm) * random.uniform(0.8, 1.3, 3)
        affinity = np.maximum(affinity, random.uniform(0.8, 1) * blob(cortex.mni, centre, radii))
        if not one_side and random.random() < 0.5:
            mirrored = blob(cortex.mni, centre * (-1, 1, 1), radii)
            affinity = np.maximum(affinity, random.uniform(0.6, 1) * mirrored)
    level = np.log(affinity * _usual_spread(cortex) + 1e-9) + np.log(_mottle(random, cortex, 0.12))
    edge = max(np.quantile(level[cortex.region == number], 1 - extent) for number in numbers)
    return special.expit((level - edge) / 0.09)


def _usual_spread(cortex: Cortex) -> Array:
    """Sensorimotor, occipital and medial temporal cortex take up less than the reading regions."""
    return np.array([0.62, 1, 1, 0.95, 0.95, 1.1, 1.1, 0.92, 0.92], np.float32)[cortex.region]


def _mottle(random: np.random.Generator, cortex: Cortex, spread: float) -> Array:
    return np.exp(spread * smooth_field(random, HEAD_SHAPE, waves=9)[cortex.voxels])


def _hemisphere(cortex: Cortex, side: str) -> Array:
    return special.expit(cortex.mni[:, 0] * (0.7 if side == "right" else -0.7))
