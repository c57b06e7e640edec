"""Writes volumes as image files, moves them, and compares them."""

import json

import nibabel
import numpy as np
from nibabel import ecat
from scipy.spatial.transform import Rotation

from bapl.volume import Volume, apply_affine, grid_points


def write_nifti(volume, path, sidecar=None, kind=nibabel.Nifti1Image):
    """`volume.data` may have a fourth axis of frames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(kind(volume.data, volume.affine), path)
    if sidecar is not None:
        path.with_name(path.name.split(".")[0] + ".json").write_text(json.dumps(sidecar), encoding="utf-8")
    return path


def write_ecat(frames, path, *, start_minutes=(90,), duration_minutes=20, corrections=0b1000000111, **main_fields):
    """An ECAT 7 file of a patient lying head first and supine, from RAS volumes."""
    main = np.zeros((), ecat.hdr_dtype.newbyteorder(">"))
    fields = {"magic_number": "MATRIX72v", "sw_version": 72, "file_type": 7, "patient_orientation": 3}
    fields |= {"ecat_calibration_factor": 2, "num_frames": len(frames), "radiopharmaceutical": "florbetaben"}
    fields |= {"scan_start_time": 1_700_000_000, "dose_start_time": 1_700_000_000}
    for key, value in (fields | main_fields).items():
        main[key] = value
    matrices = np.zeros((32, 4), ">i4")
    matrices[0] = 31 - len(frames), 2, 0, len(frames)
    body = b""
    for number, (frame, start) in enumerate(zip(frames, start_minutes, strict=True), 1):
        scale = np.abs(frame.data).max() / 32000
        header = np.zeros((), ecat.subhdr_dtype.newbyteorder(">"))
        header["data_type"], header["num_dimensions"], header["scale_factor"] = 6, 3, scale / 2
        header["frame_start_time"], header["frame_duration"] = start * 60_000, duration_minutes * 60_000
        header["corrections_applied"] = corrections
        for axis, size, step in zip("xyz", frame.data.shape, frame.spacing, strict=True):
            header[f"{axis}_dimension"], header[f"{axis}_pixel_size"] = size, step / 10
        voxels = np.rint(frame.data[::-1, ::-1, ::-1] / scale).astype(">i2").tobytes(order="F")
        first_block = 3 + len(body) // 512
        body += header.tobytes().ljust(512, b"\0") + voxels + bytes(-len(voxels) % 512)
        matrices[number] = 0x01010000 + number, first_block, 2 + len(body) // 512, 1
    path.write_bytes(main.tobytes().ljust(512, b"\0") + matrices.tobytes() + body)
    return path


def stacked(frames):
    return Volume(np.stack([frame.data for frame in frames], axis=-1), frames[0].affine)


def scaled(volume, factor):
    return Volume(volume.data * np.float32(factor), volume.affine)


def reordered(volume, axes, flips):
    """The same image with its axes stored in another order and direction."""
    orientation = np.column_stack([axes, flips])
    affine = volume.affine @ nibabel.orientations.inv_ornt_aff(orientation, volume.data.shape)
    return Volume(nibabel.orientations.apply_orientation(volume.data, orientation).copy(), affine)


def moved(volume, shift_mm, degrees=(0, 0, 0)):
    """The head shifted, and turned about the middle of the grid, while the grid stays put."""
    centre = apply_affine(volume.affine, (np.array(volume.data.shape) - 1) / 2)
    points = grid_points(volume.data.shape, volume.affine) - centre - shift_mm
    points = points @ Rotation.from_rotvec(degrees, degrees=True).as_matrix() + centre
    return Volume(volume.sample(points), volume.affine)


def assert_same_image(found, expected, tolerance=1e-4):
    """The same values at the same places, whatever the axis order. `tolerance` is a share of the peak."""
    found, expected = found.canonical(), expected.canonical()
    np.testing.assert_allclose(found.affine, expected.affine, atol=2e-3)
    np.testing.assert_allclose(found.data, expected.data, rtol=0, atol=tolerance * np.abs(expected.data).max())
