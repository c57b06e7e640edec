"""Robust Gauss-Newton fit of the template's intensities and geometry to a scan.

The points lie on a regular grid and the displacement basis is a product of one basis per axis, so the normal
equations take three small matrix products each instead of a Jacobian of points by parameters.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bapl.registration.template import Template
from bapl.registration.transform import MniTransform, cosine_basis, cosine_frequencies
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
    basis = _Basis(template, schedule.terms)
    used = template.weights > 0
    points = template.points[used]
    maps = template.maps[:, used]
    transform = MniTransform(start, np.zeros((3, *schedule.terms)))
    robust = np.ones(len(points), np.float32)
    moved_mm = np.inf
    for iteration in range(schedule.iterations + 1):
        displaced = points + expand(transform.warp, basis.cosines)[:, used].T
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
        weights = _on_grid(template.weights[used] * seen * robust / spread**2, used)
        step = _step(basis, template, intensities, weights, _on_grid(residuals, used), transform, schedule)
        transform = basis.apply(step, transform)
        moved_mm = float(np.abs(expand(step, basis.axes)[:, used]).mean())
    return Fit(transform, template, intensities, _on_grid(values, used, np.nan))


class _Basis:
    """Per axis, the cosines and then a ramp. Of their products, a step uses the cosines and the three plain ramps."""

    RAMP_MM = 100.0

    def __init__(self, template: Template, terms: tuple[int, int, int]) -> None:
        shape = template.weights.shape
        positions = [template.affine[n, 3] + template.affine[n, n] * np.arange(shape[n]) for n in range(3)]
        self.cosines = [cosine_basis(n, terms[n], positions[n]) for n in range(3)]
        self.axes = [
            np.column_stack([cosines, along / self.RAMP_MM]).astype(np.float32)
            for cosines, along in zip(self.cosines, positions, strict=True)
        ]
        self.pairs = [(axis[:, :, None] * axis[:, None, :]).reshape(len(axis), -1) for axis in self.axes]
        self.shape = tuple(count + 1 for count in terms)
        index = np.arange(np.prod(self.shape)).reshape(self.shape)
        self.free = np.concatenate([[index[-1, 0, 0], index[0, -1, 0], index[0, 0, -1]], index[:-1, :-1, :-1].ravel()])
        squares = np.meshgrid(*(cosine_frequencies(n, terms[n]) ** 2 for n in range(3)), indexing="ij")
        mean_square = 0.5 ** np.count_nonzero(squares, axis=0)
        self.bending = np.concatenate([np.zeros(3), (np.sum(squares, axis=0) ** 2 * mean_square).ravel()])

    def project(self, fields: Array) -> Array:
        """The inner product of each field with every free basis function."""
        return expand(fields, [axis.T for axis in self.axes]).reshape(len(fields), -1)[:, self.free]

    def gram(self, field: Array) -> Array:
        """The inner products of all pairs of free basis functions, weighted by the field."""
        x, y, z = self.shape
        products = expand(field[None], [pair.T for pair in self.pairs]).reshape(x, x, y, y, z, z)
        return products.transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)[np.ix_(self.free, self.free)]

    def coefficients(self, free_values: Array) -> Array:
        full = np.zeros((3, np.prod(self.shape)))
        full[:, self.free] = free_values
        return full.reshape(3, *self.shape)

    def apply(self, step: Array, transform: MniTransform) -> MniTransform:
        """Add a step, moving its constant and its ramps into the affine."""
        change = np.eye(4)
        change[:3, :3] += np.column_stack([step[:, -1, 0, 0], step[:, 0, -1, 0], step[:, 0, 0, -1]]) / self.RAMP_MM
        change[:3, 3] = step[:, 0, 0, 0]
        warp = transform.warp + step[:, :-1, :-1, :-1]
        warp[:, 0, 0, 0] = 0
        return MniTransform(transform.affine @ change, np.tensordot(np.linalg.inv(change[:3, :3]), warp, axes=1))


def _step(
    basis: _Basis,
    template: Template,
    intensities: Array,
    weights: Array,
    residuals: Array,
    transform: MniTransform,
    schedule: Schedule,
) -> Array:
    """One Gauss-Newton step. The gradients are the template's, which carry none of the scan's noise."""
    gradients = np.array(np.gradient(template.mix(intensities).data, template.affine[0, 0]))
    weighted = gradients * weights
    count = len(basis.free)
    blocks = np.zeros((3, count, 3, count))
    for row, column in combinations_with_replacement(range(3), 2):
        blocks[row, :, column] = blocks[column, :, row] = basis.gram(weighted[row] * gradients[column])
    hessian = blocks.reshape(3 * count, -1)
    slope = basis.project(weighted * residuals).ravel().astype(float)

    # Part of any move can be matched by new intensities. Leaving that part out makes the steps far longer.
    flat = template.maps.reshape(len(template.maps), -1)
    coupling = np.hstack([basis.project(template.maps * component) for component in weighted]).astype(float)
    hessian -= 0.9 * coupling.T @ np.linalg.pinv((flat * weights.ravel() @ flat.T).astype(float)) @ coupling

    bending = np.tile(schedule.warp_stiffness * basis.bending, 3)
    slope += bending * np.column_stack([np.zeros((3, 3)), transform.warp.reshape(3, -1)]).ravel()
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
    weighted = maps * weights
    normal = (weighted @ maps.T).astype(float)
    return (np.linalg.pinv(normal, rcond=1e-6) @ (weighted @ values)).astype(np.float32)


def _on_grid(values: Array, used: Array, elsewhere: float = 0.0) -> Array:
    grid = np.full(used.shape, elsewhere, np.float32)
    grid[used] = values
    return grid
