"""The displacements that a fit may choose from.

The points lie on a regular grid and the basis is a product of one basis per axis, so the normal equations take three
small matrix products each instead of a Jacobian of points by parameters.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from bapl.registration.template import Template
from bapl.registration.transform import MniTransform, cosine_basis, cosine_frequencies
from bapl.volume import Array, expand


class Basis:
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

    def hessian(self, curvature: Callable[[int, int], Array]) -> Array:
        """Over the free values of all three directions, given a field of curvature for each pair of directions."""
        count = len(self.free)
        blocks = np.zeros((3, count, 3, count))
        for row, column in combinations_with_replacement(range(3), 2):
            blocks[row, :, column] = blocks[column, :, row] = self._gram(curvature(row, column))
        return blocks.reshape(3 * count, -1)

    def free_values(self, warp: Array) -> Array:
        """A transform's cosine coefficients, with no ramps."""
        return np.column_stack([np.zeros((3, 3)), warp.reshape(3, -1)])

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

    def _gram(self, field: Array) -> Array:
        """The inner products of all pairs of free basis functions, weighted by the field."""
        x, y, z = self.shape
        products = expand(field[None], [pair.T for pair in self.pairs]).reshape(x, x, y, y, z, z)
        return products.transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)[np.ix_(self.free, self.free)]
