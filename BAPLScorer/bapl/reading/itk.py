"""Between `Volume` and SimpleITK, whose arrays are indexed [k, j, i] and whose space is LPS."""

import numpy as np
import SimpleITK as sitk

from bapl.volume import RAS_TO_LPS, Array, Volume


def to_itk(volume: Volume) -> sitk.Image:
    """Keeps the voxel type, except that a mask becomes 8-bit."""
    voxels = volume.data.astype(np.uint8) if volume.data.dtype == bool else volume.data
    image = sitk.GetImageFromArray(voxels.T)
    lps = RAS_TO_LPS @ volume.affine
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((lps[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image


def from_itk(image: sitk.Image) -> Volume:
    """A copy of a 3D scalar image, with its voxel type."""
    return Volume(sitk.GetArrayFromImage(image).T, itk_affine(image))


def itk_affine(image: sitk.Image | sitk.ImageFileReader) -> Array:
    """From the first three indices to RAS millimetres."""
    dimension = image.GetDimension()
    lps = np.eye(4)
    lps[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    lps[:3, 3] = image.GetOrigin()[:3]
    return RAS_TO_LPS @ lps
