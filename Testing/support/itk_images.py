"""Between `Volume` and SimpleITK, whose arrays are indexed [k, j, i] and whose space is LPS."""

import numpy as np
import SimpleITK as sitk

from bapl.reading.itk_formats import itk_affine
from bapl.volume import RAS_TO_LPS, Volume


def to_itk(volume):
    """Keeps the voxel type, except that a mask becomes 8-bit."""
    voxels = volume.data.astype(np.uint8) if volume.data.dtype == bool else volume.data
    image = sitk.GetImageFromArray(voxels.T)
    lps = RAS_TO_LPS @ volume.affine
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((lps[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image


def from_itk(image):
    """A copy of a 3D scalar image, with its voxel type."""
    return Volume(sitk.GetArrayFromImage(image).T, itk_affine(image))
