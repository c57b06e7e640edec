"""Smooth random variation."""

import numpy as np

from bapl.volume import Array, expand


def smooth_field(random: np.random.Generator, shape: tuple[int, ...], waves: int) -> Array:
    """A field with a standard deviation near 1 and up to `waves` half waves along each axis."""
    bases = [np.cos(np.outer(np.linspace(0, np.pi, size), np.arange(waves + 1))).astype(np.float32) for size in shape]
    coefficients = random.standard_normal((1, waves + 1, waves + 1, waves + 1))
    coefficients[0, 0, 0, 0] = 0
    return expand(coefficients / (1 + waves / 2) ** 1.5, bases)[0]


def blob(points: Array, centre: Array | tuple[float, ...], radii_mm: Array | tuple[float, ...] | float) -> Array:
    """A Gaussian bump of height 1."""
    scaled = (points - np.asarray(centre, np.float32)) / np.asarray(radii_mm, np.float32)
    return np.exp(-0.5 * np.einsum("...i,...i", scaled, scaled))
