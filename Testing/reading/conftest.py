import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bapl
from bapl.volume import Volume


@pytest.fixture(scope="session")
def block():
    """A tiny oblique volume in which every axis and every voxel differs, so that any mix-up shows."""
    data = np.random.default_rng(0).uniform(100, 9000, (12, 10, 9)).astype(np.float32)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([12, -5, 8], degrees=True).as_matrix() * [-2.0, -2.425, 3.27]
    affine[:3, 3] = 173.6328125, 120.5, -380
    data.flags.writeable = False
    return Volume(data, affine)


@pytest.fixture(scope="session")
def sample():
    image = nibabel.load(bapl.SAMPLE_SCAN)
    return Volume(image.get_fdata(dtype=np.float32), image.affine).canonical()


@pytest.fixture(scope="session")
def head(sample):
    """The sample with 4 mm voxels, for tests that need a head and many frames."""
    return sample.binned(4.2)
