"""NIfTI 1 and 2 and Analyze files, and nibabel images in memory."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from isal import igzip

from bapl.errors import RefusedError
from bapl.reading.acquisition import UNKNOWN_SIDES, Acquisition
from bapl.reading.damage import DAMAGED
from bapl.reading.filenames import NIFTI_SUFFIXES, PAIR_HEADER_SUFFIXES, PAIR_VOXEL_SUFFIXES, companion, has_suffix
from bapl.reading.limits import MAX_HEADER_BYTES, checked_size, spans_space
from bapl.reading.memory import check_voxel_type, from_array
from bapl.volume import Array

_CHUNK_VOXELS = 1 << 18
_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_ANALYZE_DOUBTS = (UNKNOWN_SIDES.format(cause="the Analyze format does not record them"),)
_HEADER_REPAIRS = logging.Logger("header repairs", logging.CRITICAL)


def open_nifti(path: Path) -> Acquisition:
    header_path, voxel_path = _header_and_voxel_paths(path)
    header = _read_header(header_path)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    check_voxel_type(header.get_data_dtype())
    shape, frame_count = checked_size(header.get_data_shape(), header.get_data_dtype().itemsize)
    affine, doubts = _nifti_geometry(header) if is_nifti else _analyze_geometry(header, companion(path, (".mat",)))
    offset = max(header.get_data_offset(), header.single_vox_offset if header_path == voxel_path else 0)
    if offset > MAX_HEADER_BYTES:
        raise RefusedError(DAMAGED.format(subject="The file"))
    frame_bytes = int(np.prod(shape)) * header.get_data_dtype().itemsize
    end = offset + frame_count * frame_bytes

    def read_frames(indices: Sequence[int]) -> Iterator[Array]:
        with _open(voxel_path) as stream:
            for index in indices:
                stream.seek(offset + index * frame_bytes)
                yield _read_frame(stream, header, shape)
            # Never backwards, for which gzip would inflate the whole file again.
            stream.seek(max(stream.tell(), end - 1))
            stream.read(1 << 20)  # reading past the end also makes gzip test its checksum
            if stream.tell() < end:
                raise EOFError

    return Acquisition("NIfTI" if is_nifti else "Analyze", shape, affine, frame_count, read_frames, doubts=doubts)


def from_nibabel(image: Any) -> Acquisition:
    header = image.header
    doubts: tuple[str, ...] = ()
    if isinstance(header, nibabel.Nifti1Header):
        header = header.copy()
        if image.affine is not None and not np.allclose(image.affine, header.get_best_affine(), atol=1e-3):
            header.set_sform(image.affine)  # the caller has moved the image since it was made
            header["qform_code"] = 0
        affine, doubts = _nifti_geometry(header)
    else:
        affine = header.get_best_affine() if image.affine is None else image.affine
        if isinstance(header, nibabel.AnalyzeHeader):
            doubts = _ANALYZE_DOUBTS
    return from_array("nibabel image", image.dataobj, affine, doubts)


def _open(path: Path) -> IO[bytes]:
    compressed = has_suffix(path, ".gz")
    if has_suffix(path, NIFTI_SUFFIXES):  # a browser may unpack a download and keep its name
        with path.open("rb") as stream:
            compressed = stream.read(2) == b"\x1f\x8b"
    return igzip.open(path, "rb") if compressed else path.open("rb")


def _header_and_voxel_paths(path: Path) -> tuple[Path, Path]:
    if has_suffix(path, NIFTI_SUFFIXES):
        return path, path
    header_path = path if has_suffix(path, PAIR_HEADER_SUFFIXES) else companion(path, PAIR_HEADER_SUFFIXES)
    voxel_path = path if has_suffix(path, PAIR_VOXEL_SUFFIXES) else companion(path, PAIR_VOXEL_SUFFIXES)
    if header_path is None or voxel_path is None:
        raise RefusedError("Half of the image is missing: a .hdr file and its .img file must lie side by side.")
    return header_path, voxel_path


def _read_header(path: Path) -> Any:
    with _open(path) as stream:
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds: list[Any] = [nibabel.Nifti1Header, nibabel.Nifti2Header]
    if has_suffix(path, PAIR_HEADER_SUFFIXES):
        kinds.append(nibabel.Spm2AnalyzeHeader)
    for kind in kinds:
        if kind.may_contain_header(start):
            header = kind(start[: kind.sizeof_hdr], check=False)
            header.check_fix(logger=_HEADER_REPAIRS)
            return header
    raise RefusedError(DAMAGED.format(subject="The file"))


def _read_frame(stream: IO[bytes], header: Any, shape: tuple[int, int, int]) -> Array:
    """Convert piece by piece, so that the stored voxels are never in memory beside the result."""
    stored_type = header.get_data_dtype()
    slope, intercept = header.get_slope_inter()
    slope, intercept = slope or 1.0, intercept or 0.0
    # Single precision only where it rounds as double precision would, so that other readers give the same digest.
    precision = np.float32 if np.can_cast(stored_type, np.float32) and not intercept else np.float64
    frame = np.empty(int(np.prod(shape)), np.float32)
    for start in range(0, frame.size, _CHUNK_VOXELS):
        piece = frame[start : start + _CHUNK_VOXELS]
        stored = np.frombuffer(stream.read(piece.size * stored_type.itemsize), stored_type, piece.size)
        if intercept:
            piece[:] = np.multiply(stored, slope, dtype=precision) + intercept
        else:
            np.multiply(stored, slope, out=piece, dtype=precision)
    return frame.reshape(shape, order="F")


def _nifti_geometry(header: Any) -> tuple[Array, tuple[str, ...]]:
    """The sform comes first, as in SPM and FSL; a qform is only the scanner's original."""
    stated = [header.get_sform()] if header["sform_code"] else []
    if header["qform_code"]:
        try:
            stated.append(header.get_qform())
        except (ValueError, nibabel.spatialimages.HeaderDataError):
            if not stated:
                raise
    stated = [affine for affine in stated if spans_space(affine)]
    cause = None
    if not stated:
        cause = "the file's header gives no orientation"
    elif len({np.linalg.det(affine) > 0 for affine in stated}) > 1:
        cause = "the two orientations in the file's header (sform and qform) are mirror images"
    millimetres = _MILLIMETRES_BY_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    affine = np.diag([millimetres] * 3 + [1.0]) @ (stated[0] if stated else header.get_base_affine())
    return affine, (UNKNOWN_SIDES.format(cause=cause),) if cause else ()


def _analyze_geometry(header: Any, spm_file: Path | None) -> tuple[Array, tuple[str, ...]]:
    """Programs disagree on which way Analyze's first axis runs. Only SPM's `mat` variable settles it."""
    if spm_file is None:
        return header.get_best_affine(), _ANALYZE_DOUBTS
    from scipy.io import loadmat

    variables = loadmat(str(spm_file), variable_names=("mat", "M"))
    one_based = nibabel.affines.from_matvec(np.eye(3), np.ones(3))
    if "mat" in variables:
        return np.atleast_3d(variables["mat"])[:, :, 0] @ one_based, ()
    if "M" in variables:  # the older variable leaves the flip to a setting of SPM
        return np.diag([-1.0, 1, 1, 1]) @ variables["M"] @ one_based, _ANALYZE_DOUBTS
    return header.get_best_affine(), _ANALYZE_DOUBTS
