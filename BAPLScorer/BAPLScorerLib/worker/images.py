"""Images that the worker makes for the views."""

import numpy as np

from bapl.atlas import load_atlas
from bapl.export.parts import scored
from bapl.export.pictures import white_level
from bapl.network import Model
from bapl.pipeline import Analysis
from bapl.slabs import SLICE_STEP_MM, Slab, cut_slices, pixel_positions
from bapl.volume import Volume, grid_points
from BAPLScorerLib.worker.messages import Message
from BAPLScorerLib.worker.voxels import reversed_slices

_ACTIVATION_STRIDE = 4  # the maps are far smoother than the slices
_WARP_MARGIN_SLICES = 6


def as_message(volume: Volume, white: float) -> Message:
    """In the order that VTK stores, and right-handed as Slicer would load it, so that the window has little to do."""
    if np.linalg.det(volume.affine) < 0:
        volume = reversed_slices(volume)
    return {
        "voxels": np.asfortranarray(volume.data, np.float32),
        "affine": volume.affine.tolist(),
        "white": float(white),
    }


def white_in_scan_units(analysis: Analysis) -> float:
    normalised, brain = scored(analysis.normalised), load_atlas().brain
    units = normalised.registration.image.data[brain].sum() / normalised.measurement.suvr_image.data[brain].sum()
    return white_level(analysis) * float(units)


def activation(
    analysis: Analysis, model: Model, position: float, grade: int, device: str, *, in_patient: bool
) -> Volume:
    """The class activation map of one slab, in MNI space or in the patient's."""
    normalised, plane = scored(analysis.normalised), model.card.plane
    positions = Slab("", position, plane).slice_positions
    maps = model.activation_maps(cut_slices(normalised.measurement.suvr_image, positions, plane), grade, device)
    rows, columns = (axis[::_ACTIVATION_STRIDE] for axis in pixel_positions(plane))
    normal, up = (1, 2) if plane == "coronal" else (2, 1)
    affine = np.diag([0.0, 0, 0, 1])
    affine[normal, [0, 3]] = SLICE_STEP_MM, positions[0]
    affine[up, [1, 3]] = rows[1] - rows[0], rows[0]
    affine[0, [2, 3]] = columns[1] - columns[0], columns[0]
    in_mni = Volume(maps[:, ::_ACTIVATION_STRIDE, ::_ACTIVATION_STRIDE], affine)
    if not in_patient:
        return in_mni

    transform = normalised.registration.transform
    grid = transform.affine @ affine
    grid[:3, 3] -= grid[:3, 0] * _WARP_MARGIN_SLICES
    shape = np.add(in_mni.data.shape, (2 * _WARP_MARGIN_SLICES, 0, 0))
    return Volume(in_mni.sample(transform.to_mni(grid_points(tuple(shape), grid))), grid)
