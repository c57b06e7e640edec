"""Robust Gauss-Newton fit of the template's intensities and geometry to a scan."""

from dataclasses import dataclass

import numpy as np

from bapl.registration.basis import Basis
from bapl.registration.template import Template
from bapl.registration.transform import MniTransform
from bapl.volume import Array, Volume, apply_affine, expand

TYPICAL_SCALE = 0.94
"""A typical head's size relative to MNI space."""
CAUCHY_SCALE = 2.4
CONVERGED_MM = 0.02


@dataclass(frozen=True)
class Schedule:
    iterations: int
    terms: tuple[int, int, int] = (1, 1, 1)
    """Cosines per axis. One is the constant, which leaves the affine alone."""
    shape_stiffness: float = 0.0
    """Holds stretch and shear to those of a typical head."""
    warp_stiffness: float = 0.0
    """The weight of the warp's bending energy."""
    steps_per_hessian: int = 1
    """The Hessian is most of a step's work, and hardly changes once the pose is near."""


@dataclass(frozen=True, eq=False)
class Fit:
    transform: MniTransform
    template: Template
    intensities: Array
    values: Array
    """The scan at the template's points; NaN outside the field of view."""

    @property
    def expected(self) -> Volume:
        return self.template.mix(self.intensities)

    def correlation(self, within_mm: float) -> float:
        """Between the scan and the fitted template, over the brain and a margin around it."""
        seen = (self.template.depth_mm <= within_mm) & np.isfinite(self.values)
        pair = np.stack([self.values[seen], self.expected.data[seen]])
        return float(np.corrcoef(pair)[0, 1]) if seen.sum() > 2 and pair.std(axis=1).all() else 0.0

    @property
    def brain_coverage(self) -> float:
        return float(np.isfinite(self.values[self.template.depth_mm == 0]).mean())


def fit_template(scan: Volume, template: Template, start: Array, schedule: Schedule) -> Fit:
    """Fit from the MNI-to-patient affine `start`. The scan is NaN where nothing was measured."""
    basis = Basis(template, schedule.terms)
    used = template.weights > 0
    points = _at(np.moveaxis(template.points, -1, 0), used)
    maps = _at(template.maps, used)
    transform = MniTransform(start, np.zeros((3, *schedule.terms)))
    robust = np.ones(used.sum(), np.float32)
    moved_mm = np.inf
    for iteration in range(schedule.iterations + 1):
        displaced = (points + _at(expand(transform.warp, basis.cosines), used)).T
        values = scan.sample(apply_affine(transform.affine, displaced), outside=np.nan)
        seen = np.isfinite(values)
        measured = np.where(seen, values, 0)
        for _ in range(1 if iteration else 2):  # the first weights need a first fit
            intensities = _least_squares(maps, measured, template.weights[used] * seen * robust)
            residuals = (measured - intensities @ maps) * seen
            spread = 1.4826 * np.median(np.abs(residuals[seen])) if seen.any() else 0.0
            robust = 1 / (1 + (residuals / max(CAUCHY_SCALE * spread, 1e-6)) ** 2)
        if iteration == schedule.iterations or moved_mm < CONVERGED_MM or spread < 1e-6:
            break
        weights = _on_grid(template.weights[used] * seen * robust, used)
        # The template's gradients carry none of the scan's noise.
        gradients = np.array(np.gradient(template.mix(intensities).data, template.affine[0, 0]))
        if iteration % schedule.steps_per_hessian == 0:
            curvature = _curvature(basis, template, gradients, weights)
        slope = basis.project(gradients * (weights * _on_grid(residuals, used))).ravel().astype(float)
        step = _step(basis, curvature / spread**2, slope / spread**2, transform, schedule)
        transform = basis.apply(step, transform)
        moved_mm = float(np.abs(_at(expand(step, basis.axes), used)).mean())
    return Fit(transform, template, intensities, _on_grid(values, used, np.nan))


def _curvature(basis: Basis, template: Template, gradients: Array, weights: Array) -> Array:
    """The Gauss-Newton Hessian of the weighted residuals."""
    weighted = gradients * weights
    hessian = basis.hessian(lambda row, column: weighted[row] * gradients[column])
    # Part of any move can be matched by new intensities. Leaving that part out makes the steps far longer.
    flat = template.maps.reshape(len(template.maps), -1)
    coupling = np.hstack([basis.project(template.maps * component) for component in weighted]).astype(float)
    return hessian - 0.9 * coupling.T @ np.linalg.pinv(_gram(flat, weights.ravel())) @ coupling


def _step(basis: Basis, hessian: Array, slope: Array, transform: MniTransform, schedule: Schedule) -> Array:
    """One step from the residuals' Hessian and slope, to which this adds those of the two stiffnesses."""
    count = len(basis.free)
    bending = np.tile(schedule.warp_stiffness * basis.bending, 3)
    slope += bending * basis.free_values(transform.warp).ravel()
    hessian[np.diag_indices_from(hessian)] += bending + 1e-3

    linear = transform.affine[:3, :3] / TYPICAL_SCALE
    strain = (linear.T @ linear - np.eye(3)) / 2
    for row, column in np.ndindex(3, 3):
        here, mirrored = row * count + column, column * count + row
        slope[here] += schedule.shape_stiffness * strain[row, column] / basis.RAMP_MM
        for other in (here, mirrored):
            hessian[here, other] += schedule.shape_stiffness / 2 / basis.RAMP_MM**2
    return basis.coefficients(-np.linalg.solve(hessian, slope).reshape(3, count))


def _least_squares(maps: Array, values: Array, weights: Array) -> Array:
    return (np.linalg.pinv(_gram(maps, weights), rcond=1e-6) @ (maps @ (weights * values))).astype(np.float32)


def _gram(maps: Array, weights: Array) -> Array:
    rooted = maps * np.sqrt(weights)  # a matrix times its own transpose is half the work
    return (rooted @ rooted.T).astype(float)


def _at(fields: Array, used: Array) -> Array:
    """`fields[:, used]`, several times as fast, and with each field's values side by side."""
    return fields.reshape(len(fields), -1).compress(used.ravel(), axis=1)


def _on_grid(values: Array, used: Array, elsewhere: float = 0.0) -> Array:
    grid = np.full(used.shape, elsewhere, np.float32)
    grid[used] = values
    return grid
