"""The scan in MNI space, and the transform that takes it there."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bapl.atlas import GRID_AFFINE
from bapl.export.parts import scored
from bapl.volume import RAS_TO_LPS

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

_WARP_STRIDE = 2  # the warp is so smooth that every second voxel holds it to a few hundredths of a millimetre


def write_mni_image(analysis: Analysis, path: Path) -> None:
    """SUVR on the atlas grid, as .nii or .nii.gz."""
    import nibabel

    suvr = scored(analysis.normalised).measurement.suvr_image
    image = nibabel.Nifti1Image(np.asarray(suvr.data, dtype=np.float32), suvr.affine)
    image.set_sform(suvr.affine, "mni")
    image.set_qform(suvr.affine, "mni")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "SUVR to whole cerebellum. Research use only."
    image.to_filename(path)


def write_transform(analysis: Analysis, path: Path) -> None:
    """The affine and the warp as an ITK .h5 file.

    ITK stores the resampling direction, from MNI to the patient in LPS. Slicer shows its inverse, so the
    patient's volume lands in MNI space when it is put under this transform.
    """
    import SimpleITK as sitk

    transform = scored(analysis.normalised).registration.transform
    matrix = RAS_TO_LPS @ transform.affine @ RAS_TO_LPS
    affine = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())

    vectors = transform.displacement[:, ::_WARP_STRIDE, ::_WARP_STRIDE, ::_WARP_STRIDE].T @ RAS_TO_LPS[:3, :3]
    field = sitk.GetImageFromArray(vectors, isVector=True)
    field.SetOrigin((RAS_TO_LPS @ GRID_AFFINE)[:3, 3].tolist())
    field.SetSpacing((GRID_AFFINE.diagonal()[:3] * _WARP_STRIDE).tolist())
    field.SetDirection(RAS_TO_LPS[:3, :3].ravel().tolist())

    composite = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])  # the last applies first
    try:
        sitk.WriteTransform(composite, str(path))
    except RuntimeError as error:
        raise OSError(f"Could not write {path.name}") from error
