"""The large input that the benchmarks share: a head on the paper's scanner grid."""

import numpy as np

from bapl.volume import Volume, grid_points

SHAPE, SPACING_MM = (400, 400, 148), (1.02, 1.02, 1.5)


def on_large_grid(scan: Volume) -> Volume:
    affine = np.diag([*np.multiply(SPACING_MM, (-1, -1, 1)), 1.0])
    affine[:3, 3] = (scan.affine @ [*np.divide(scan.data.shape, 2), 1])[:3] - affine[:3, :3] @ SHAPE / 2
    voxels = scan.sample(grid_points(SHAPE, affine))
    voxels += np.random.default_rng(0).random(SHAPE, np.float32) * voxels.mean() / 20  # air is never all zero
    return Volume(voxels, affine)
