"""The activity in a head before the scanner blurs it. Cerebellar grey matter is 1."""

import numpy as np
from scipy import ndimage

from bapl.volume import Array, Volume
from bapl_train.simulation.anatomy import HEAD_AFFINE, HEAD_SHAPE, Anatomy, head_points
from bapl_train.simulation.fields import blob, smooth_field

# White matter's range for each tracer. After blur, florbetaben's gives the ratios measured in real scans.
WHITE_MATTER = {"fbb": (2.3, 3.4), "fbp": (2.1, 3.3), "fmm": (2.7, 3.8), "nav": (1.9, 2.8), "pib": (2.0, 3.0)}
# The same Centiloid is a larger rise with a tracer that binds plaque more strongly.
PLAQUE_GAIN = {"fbb": 1.0, "fbp": 0.95, "fmm": 1.0, "nav": 2.2, "pib": 1.8}

# Centre, radii and the highest activity of what can glow outside the brain.
_GLANDS = (((58, -22, -72), (9, 13, 17), 7.0), ((26, 12, -104), (10, 12, 10), 6.0), ((7, 45, -52), (6, 18, 10), 2.0))
_CLIVUS = ((0, -4, -44), (8, 6, 12), 5.0)


def head_activity(random: np.random.Generator, anatomy: Anatomy, load: Array, tracer: str) -> Volume:
    tissues, cortex = anatomy.tissues, anatomy.cortex
    uniform = random.uniform
    white = uniform(*WHITE_MATTER[tracer])
    grey = uniform(1.08, 1.35)
    plaque = PLAQUE_GAIN[tracer] * (white - grey) * load
    overall = float(np.average(plaque, weights=cortex.share))
    fluid = uniform(0.1, 0.65)
    bone = uniform(0.25, 0.8) if random.random() < 0.8 else uniform(0.8, 1.6)
    soft = uniform(0.45, 1.1)
    levels = {
        "hippocampus": grey * uniform(1.0, 1.25) + 0.3 * overall,
        "striatum": grey + (white - grey) * uniform(0.05, 0.3) + uniform(0.4, 1.0) * overall,
        "thalamus": grey + (white - grey) * uniform(0.35, 0.7) + 0.2 * overall,
        "cerebellar_grey": 1.0,
        "cerebellar_white": white * uniform(0.88, 1.1),
        "brainstem": white * uniform(0.85, 1.02),
        "ventricle": fluid,
        "csf": uniform(0.2, 0.65),
        "blood": uniform(0.5, 1.5),
    }
    outer_levels = {"skull": bone, "marrow": bone * uniform(1, 2.6), "scalp": soft, "skin": soft * uniform(0.9, 2.4)}
    inner, outer = (
        sum(tissues[name] * np.float32(level / 255) for name, level in group.items() if name in tissues)
        for group in (levels, outer_levels)
    )
    activity = inner + tissues["white"] * _white_matter(random, anatomy, white + uniform(0, 0.12) * overall) / 255

    # Atrophy goes with plaque, but either comes alone.
    atrophy = min(random.beta(1, 3) + 0.25 * min(float(load.mean()), 1) * random.random(), 1.0)
    surface = ndimage.uniform_filter(tissues["csf"], 3, output=np.float32)[cortex.voxels] / 255
    thinning = atrophy * (0.15 + surface) * np.exp(0.4 * smooth_field(random, HEAD_SHAPE, 4)[cortex.voxels])
    lost = np.clip(thinning, 0, 0.7)
    activity[cortex.voxels] += cortex.share * ((1 - lost) * (grey + plaque) + lost * levels["csf"])
    widening_mm = 5 * atrophy * random.random() * np.clip((head_points()[..., 2] + 25) / 30, 0, 1)
    flooded = np.clip((widening_mm - anatomy.ventricle_distance_mm) / 2 + 1, 0, 1) * (widening_mm > 0)
    activity += flooded * (np.minimum(activity, fluid) - activity)

    outside = outer * np.exp(0.25 * smooth_field(random, HEAD_SHAPE, 10))
    return Volume((activity + outside * (1 + _hot_spots(random) / soft)).astype(np.float32), HEAD_AFFINE)


def _white_matter(random: np.random.Generator, anatomy: Anatomy, level: float) -> Array:
    """Brightest in its depths, where myelin is densest, and dimmer around the ventricles in small-vessel disease."""
    depth = ndimage.uniform_filter(anatomy.tissues["white"], 5, output=np.float32) / 255
    disease = 0.35 * random.beta(0.7, 3) * np.exp(-anatomy.ventricle_distance_mm / 7)
    variation = 0.035 * smooth_field(random, HEAD_SHAPE, 7)
    return level * (1 + random.uniform(0.05, 0.4) * (depth - 0.9) - disease + variation)


def _hot_spots(random: np.random.Generator) -> Array:
    points = head_points()[::2, ::2, ::2]
    heat = np.zeros(points.shape[:3], np.float32)
    for centre, radii, highest in (*_GLANDS, _CLIVUS):
        level = highest * random.beta(0.8, 2.5)
        for side in (-1, 1):
            heat = np.maximum(
                heat, level * blob(points, np.multiply(centre, (side, 1, 1)) + random.normal(0, 2, 3), radii)
            )
    for axis in range(3):
        heat = heat.repeat(2, axis)
    return heat[: HEAD_SHAPE[0], : HEAD_SHAPE[1], : HEAD_SHAPE[2]]
