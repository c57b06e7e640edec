"""Uptake ratios and regional scores: the measurement that stands beside the network."""

from dataclasses import dataclass

import numpy as np

from bapl.atlas import GRID_AFFINE, GRID_SHAPE, REGIONS, load_atlas
from bapl.blas import one_blas_thread
from bapl.errors import RefusedError
from bapl.registration import Registration
from bapl.registration.template import FINE_STEP, Template
from bapl.result import RegionRead
from bapl.volume import Array, Volume, apply_affine, expand, linear_weights

RAISED_LOAD = 0.33
"""Cortex counts as raised from this far along the way from amyloid-free grey matter to white matter."""
SCORE_SHARES = (0.15, 0.5)
"""The shares of a region's cortex that must be raised for the scores 2 and 3."""
LOAD_SMOOTHING_MM = 12.0


@dataclass(frozen=True, eq=False)
class Measurement:
    suvr_image: Volume
    """The scan on the atlas grid, divided by whole cerebellum."""
    suvr: float
    white_matter_suvr: float
    regions: tuple[RegionRead, ...]
    raised: Array
    """The raised cortex of the reading regions, on the atlas grid."""


def regional_score(raised_share: float) -> int:
    return 1 + sum(raised_share >= share for share in SCORE_SHARES)


@one_blas_thread()
def measure(registration: Registration) -> Measurement:
    atlas = load_atlas()
    complete = _completed(registration)
    reference = complete[atlas.reference].mean(dtype=float)
    if not reference > 0:
        raise RefusedError("The cerebellum holds no activity, so there is nothing to compare the cortex with.")
    suvr = complete / np.float32(reference)
    white = float(np.percentile(suvr[atlas.deep_white], 65))
    raised = (_cortical_load(suvr, white, registration.fit.template) >= RAISED_LOAD) & (atlas.regions > 0)
    raised &= registration.covered
    regions = []
    for name, side in REGIONS:
        region = atlas.region(name, side)
        share = round(float(raised[region].sum() / max(registration.covered[region].sum(), 1)), 3)
        regions.append(RegionRead(name, side, round(float(suvr[region].mean()), 3), share, regional_score(share)))
    image = Volume(suvr * registration.covered, GRID_AFFINE)
    return Measurement(image, float(suvr[atlas.target].mean(dtype=float)), white, tuple(regions), raised)


def _completed(registration: Registration) -> Array:
    """The scan, with the fitted template standing in for brain outside the field of view, which keeps means fair."""
    atlas, data = load_atlas(), registration.image.data
    missing = ~registration.covered & (atlas.brain | atlas.target | atlas.reference)
    if not missing.any():
        return data
    fit = registration.fit
    seen = np.isfinite(fit.values) & (fit.template.depth_mm == 0)
    units = data[::FINE_STEP, ::FINE_STEP, ::FINE_STEP][seen].mean() / fit.values[seen].mean()
    complete = data.copy()
    complete[missing] = units * fit.expected.sample(apply_affine(GRID_AFFINE, np.argwhere(missing)))
    return complete


def _cortical_load(suvr: Array, white: float, template: Template) -> Array:
    """Cortical uptake from 0 (amyloid-free) to 1 (white matter's), corrected for what blur mixes into each voxel."""
    coarse = suvr[::FINE_STEP, ::FINE_STEP, ::FINE_STEP]
    cortex, white_share = template.share("cortex"), template.share("white", "thalamus", "brainstem")
    grey_share = cortex + template.share("striatum", "cerebellar_grey")
    grey = float(np.median(coarse[template.share("cerebellar_grey") > 0.8]))
    fluid_share = np.clip(1 - grey_share - white_share, 0, 1)
    amyloid_free = grey * (grey_share + 0.55 * fluid_share) + white * white_share
    weights = cortex**2
    excess, full = (
        _smoothed_by_hemisphere(weights * part, template.affine)
        for part in (coarse - amyloid_free, cortex * max(white - grey, 0.5 * grey))
    )
    load = excess / np.maximum(full, 1e-3)
    return expand(
        load[None], [linear_weights(np.arange(n) / FINE_STEP, m) for n, m in zip(GRID_SHAPE, load.shape, strict=True)]
    )[0]


def _smoothed_by_hemisphere(values: Array, affine: Array) -> Array:
    """Smoothing across the midline would lend one side's plaque to the other."""
    return np.concatenate([Volume(half, affine).blurred(LOAD_SMOOTHING_MM).data for half in np.split(values, 2)])
