"""Warps estimated tissues onto the priors, as the standard Centiloid pipeline warps those of an MRI.

A fit of intensities follows the bright white matter. Here the dim outline of the cortex and the cerebellum counts as
much, and it is that outline which decides what the Centiloid regions hold.
"""

from functools import cache

import numpy as np

from bapl.atlas import GRID_AFFINE
from bapl.registration.basis import Basis
from bapl.registration.priors import BENDING_WEIGHT_MM2, LEAST_SHARE, load_priors, with_the_rest
from bapl.registration.template import FINE_STEP, fine_template
from bapl.registration.transform import MniTransform
from bapl.volume import Array, Volume, expand

WARP_TERMS = (6, 7, 6)
ITERATIONS = 3
SHARE_OF_THE_WAY = 0.5
"""The mean of the two fits. That of intensities misses a brain's shape, and the network has seen no real scan."""
_MARGIN_MM = 8
_LOWEST_MM = -66


def warp_to_priors(tissues: Array, start: MniTransform) -> MniTransform:
    """`tissues` are the shares of the three classes at the template's points, where `start` puts them."""
    prior, template = priors(), fine_template()
    basis, used = prior.basis, prior.used
    grey_and_white = [Volume(shares, template.affine) for shares in tissues[:2]]
    points, force = template.points[used], np.zeros((3, *used.shape), np.float32)
    bent = basis.free_values(start.warp)
    step = np.zeros_like(bent)
    for _ in range(ITERATIONS):
        moved = points + expand(basis.coefficients(step), basis.axes)[:, used].T
        found = with_the_rest(np.stack([shares.sample(moved) for shares in grey_and_white]))
        force[:, used] = np.einsum("tn,tan->an", found - _in_like_amounts(prior.shares, found), prior.log_slopes)
        step -= (prior.inverse_hessian @ (basis.project(force) + prior.bending * (bent + step)).ravel()).reshape(3, -1)
    return basis.apply(basis.coefficients(SHARE_OF_THE_WAY * step), start)


def _in_like_amounts(expected: Array, found: Array) -> Array:
    """A head may hold more or less of a tissue than the priors, which is no reason to move."""
    for _ in range(4):
        expected = expected * (found.sum(axis=1) / expected.sum(axis=1))[:, None]
        expected /= expected.sum(axis=0)
    return expected


class _Priors:
    """All that does not depend on the scan. That includes the curvature of the cross-entropy, taken at its minimum."""

    def __init__(self) -> None:
        template, sparse = fine_template(), np.s_[..., ::FINE_STEP, ::FINE_STEP, ::FINE_STEP]
        self.basis = Basis(template, WARP_TERMS)
        self.used = (template.depth_mm <= _MARGIN_MM) & (template.points[..., 2] > _LOWEST_MM)
        fine = with_the_rest(load_priors())
        slopes = np.stack([np.roll(fine, -1, axis)[sparse] - np.roll(fine, 1, axis)[sparse] for axis in (1, 2, 3)], 1)
        slopes /= 2 * GRID_AFFINE[0, 0]
        shares = fine[sparse] + LEAST_SHARE
        log_slopes = slopes * self.used / shares[:, None]
        self.shares, self.log_slopes = (np.ascontiguousarray(field[..., self.used]) for field in (shares, log_slopes))
        self.bending = BENDING_WEIGHT_MM2 * self.used.size * self.basis.bending
        hessian = self.basis.hessian(lambda row, column: (log_slopes[:, row] * slopes[:, column]).sum(axis=0))
        hessian[np.diag_indices_from(hessian)] += np.tile(self.bending, 3)
        self.inverse_hessian = np.linalg.inv(hessian)


priors = cache(_Priors)
