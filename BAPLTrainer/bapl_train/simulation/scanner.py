"""Lays a head in a scanner and images it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bapl.registration import MniTransform
from bapl.registration.locate import BRAIN_CENTRE, rotation
from bapl.volume import Array, Volume, expand, grid_points, linear_weights
from bapl_train.simulation.fields import smooth_field

GRID_FWHM_MM = 2.5
"""The blur that 2 mm voxels and their interpolation have already added."""
_TRANSAXIAL_MM = (204, 244)
_SPARSE = 5


@dataclass(frozen=True)
class Scanner:
    """The ranges from which each scan's settings are drawn."""

    resolution_mm: tuple[float, float] = (3.0, 9.0)
    noise: tuple[float, float] = (0.02, 0.13)
    """The standard deviation in white matter, as a share of its activity."""
    scatter: tuple[float, float] = (0.0, 0.14)
    """The share of activity that is left spread out by an imperfect correction."""
    axial_gradient: tuple[float, float] = (-0.03, 0.03)
    """The change in gain over 70 mm, as an imperfect attenuation correction leaves it."""
    tilt_degrees: float = 25.0
    cut_share: float = 0.25
    """The share of scans whose field of view is too short for the whole head."""


def draw_pose(random: np.random.Generator, shape: Array, scanner: Scanner, warp_mm: float = 1.0) -> MniTransform:
    """A smooth random deformation, a change of size, and a pose with the brain near the scanner's origin."""
    angles = scanner.tilt_degrees * np.clip(random.normal(0, (0.45, 0.15, 0.2)), -1, 1)
    affine = np.eye(4)
    affine[:3, :3] = rotation(*angles) @ shape @ np.diag(random.normal(1, 0.02) * random.normal(1, 0.015, 3))
    affine[:3, 3] = random.normal(0, 3, 3) - affine[:3, :3] @ BRAIN_CENTRE
    order = np.linalg.norm(np.indices((6, 6, 6)), axis=0)
    return MniTransform(affine, warp_mm * random.standard_normal((3, 6, 6, 6)) * (order > 1) / (1 + order**2 / 2))


def acquire(random: np.random.Generator, activity: Volume, pose: MniTransform, scanner: Scanner) -> Volume:
    shape, affine = field_of_view(random, pose, scanner)
    resolution = random.uniform(*scanner.resolution_mm)
    image = Volume(place(activity, pose, shape, affine), affine)
    image = image.blurred(
        np.sqrt(max(resolution**2 - GRID_FWHM_MM**2, 0)) * np.array([1, 1, random.uniform(0.9, 1.15)])
    )

    scatter = random.uniform(*scanner.scatter)
    spread = ndimage.uniform_filter(image.data, (45 / image.spacing).astype(int) | 1)
    height = np.linspace(-1, 1, shape[2], dtype=np.float32)
    gradient = random.uniform(*scanner.axial_gradient) * height * shape[2] * image.spacing[2] / 140
    data = ((1 - scatter) * image.data + scatter * spread) * (1 + gradient + 0.015 * smooth_field(random, shape, 3))

    white_noise = Volume(random.standard_normal(shape, np.float32), affine)
    noise = white_noise.blurred(resolution * random.uniform(0.6, 1.0)).data
    bright = np.percentile(data[::3, ::3, ::3], 97)
    end_planes = 1 + random.uniform(0, 1.5) * height**8  # a scanner is least sensitive at the ends of its field
    sigma = random.uniform(*scanner.noise) * np.sqrt(bright * np.abs(data + 0.15 * spread)) * end_planes
    noisy = np.maximum(data + sigma * noise / noise.std(), 0.01 * data)
    return Volume((noisy * 10 ** random.uniform(2.5, 4)).astype(np.float32), affine)


def field_of_view(random: np.random.Generator, pose: MniTransform, scanner: Scanner) -> tuple[tuple[int, ...], Array]:
    """A scanner's grid. A short one cuts the vertex or the foot of the cerebellum."""
    spacing = np.array([*[random.uniform(1.9, 2.7)] * 2, random.choice([2.0, 2.0, 2.43, 2.8, 3.27, 4.25])])
    arc = np.radians(np.arange(30, 151, 15))
    vault = np.column_stack([0 * arc, -18 + 84 * np.cos(arc), 8 + 70 * np.sin(arc)])
    top = pose.to_patient(vault)[:, 2].max()
    bottom = pose.to_patient(np.array([(x, y, -53.0) for x in (-30, 30) for y in (-45, -75)]))[:, 2].min()
    above, below = random.uniform(12, 30), random.uniform(8, 40)
    if random.random() < scanner.cut_share:
        above, below = (random.uniform(-14, 5), below) if random.random() < 0.6 else (above, random.uniform(-2, 6))
    extent = np.array([*_TRANSAXIAL_MM, top + above - bottom + below])
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -extent[0] / 2, -extent[1] / 2 + 6, bottom - below
    return tuple(int(size) + 1 for size in extent / spacing), affine


def place(image: Volume, pose: MniTransform, shape: tuple[int, ...], affine: Array) -> Array:
    """An image in MNI space as it lies on a scanner's grid. The smooth map is inverted on a sparse grid."""
    sparse_shape = tuple(size // _SPARSE + 2 for size in shape)
    sparse = image.indices(pose.to_mni(grid_points(sparse_shape, affine @ np.diag([_SPARSE] * 3 + [1]))))
    weights = [linear_weights(np.arange(size) / _SPARSE, few) for size, few in zip(shape, sparse_shape, strict=True)]
    return ndimage.map_coordinates(image.data, expand(np.moveaxis(sparse, -1, 0), weights), order=1)
