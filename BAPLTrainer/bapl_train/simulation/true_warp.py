"""Where a head's voxels truly lie in MNI space: the answer that an MRI would give.

The standard Centiloid pipeline segments an MRI under tissue priors that a cosine warp bends (SPM8's unified
segmentation). This does the same with tissues that are already known. The PET registration ends with the same priors
and bending weight, so an error measured against this leaves out where those differ from SPM8's.
"""

import numpy as np
from scipy import optimize

from bapl.atlas import GRID_AFFINE
from bapl.registration.priors import BENDING_WEIGHT_MM2, LEAST_SHARE, grey_and_white, load_priors, with_the_rest
from bapl.registration.transform import cosine_basis, cosine_frequencies
from bapl.volume import Array, Volume, expand
from bapl_train.simulation.anatomy import head_points

TERMS = (7, 9, 7)
"""Half waves down to 25 mm, as in the standard pipeline."""


def displacement_to_mni(tissues: dict[str, Array]) -> Array:
    """The most likely displacement, on every second voxel of the head grid, with shape (3, ...)."""
    sparse = np.s_[::2, ::2, ::2]
    grid = head_points()[sparse]
    along = grid[:, 0, 0, 0], grid[0, :, 0, 1], grid[0, 0, :, 2]
    bases = [cosine_basis(axis, TERMS[axis], along[axis]) for axis in range(3)]
    priors = [Volume(shares, GRID_AFFINE) for shares in load_priors()]
    slopes = [[Volume(slope, prior.affine) for slope in np.gradient(prior.data, *prior.spacing)] for prior in priors]
    used = (sum(prior.blurred(10).sample(grid) for prior in priors) > 0.01) & (grid[..., 2] > -66)
    observed = with_the_rest(np.stack([shares[sparse][used] for shares in grey_and_white(tissues)]))

    squares = np.meshgrid(*(cosine_frequencies(axis, TERMS[axis]) ** 2 for axis in range(3)), indexing="ij")
    basis_energy = np.prod(priors[0].data.shape) / 8 * 0.5 ** np.count_nonzero(squares, axis=0)
    bending = BENDING_WEIGHT_MM2 * np.sum(squares, axis=0) ** 2 * basis_energy
    scale = 1 / np.sqrt(0.002 * basis_energy + bending)  # evens out the curvature for the optimiser

    def cost(parameters: Array) -> tuple[float, Array]:
        warp = parameters[3:].reshape(3, *TERMS) * scale
        abundance = np.exp(parameters[:3, None] / 100)  # a head may hold more or less of a tissue than the priors
        points = grid[used] + expand(warp, bases)[:, used].T
        shares = np.stack([prior.sample(points) for prior in priors])
        weighted = abundance * (with_the_rest(shares) + LEAST_SHARE)
        probability = weighted / weighted.sum(axis=0)
        surprise = probability - observed
        pull = surprise * abundance / weighted
        force = np.zeros((3, *used.shape), np.float32)
        for tissue, axis in np.ndindex(2, 3):
            force[axis][used] += (pull[tissue] - pull[2]) * slopes[tissue][axis].sample(points)
        slope = (expand(force, [basis.T for basis in bases]) + bending * warp) * scale
        value = -np.sum(observed * np.log(probability)) + np.sum(bending * warp**2) / 2
        return float(value), np.concatenate([surprise.sum(axis=1) / 100, slope.ravel()])

    start = np.zeros(3 + 3 * np.prod(TERMS))
    best = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxfun": 40}).x
    return expand(best[3:].reshape(3, *TERMS) * scale, bases)
