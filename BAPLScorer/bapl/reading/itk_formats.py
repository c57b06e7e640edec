"""NRRD and MetaImage files, and SimpleITK images in memory."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from bapl.errors import RefusedError
from bapl.reading.acquisition import UNKNOWN_SIDES, Acquisition
from bapl.reading.filenames import has_suffix
from bapl.reading.inflation import ZLIB_OR_GZIP, inflated_size
from bapl.reading.limits import MAX_WHOLE_FILE_BYTES, check_unpacked, checked_size
from bapl.reading.memory import COLOUR_IMAGE, check_voxel_type
from bapl.volume import RAS_TO_LPS, Array

_NO_ORIENTATION = (UNKNOWN_SIDES.format(cause="the file's header gives no orientation"),)
# ITK takes a header without these lines for LPS and does not say that it guessed.
_NRRD_ORIENTATION = re.compile(rb"^space: *(right|left|RAS|LAS|LPS)", re.MULTILINE | re.IGNORECASE)
_METAIMAGE_ORIENTATION = re.compile(rb"^(TransformMatrix|Orientation|Rotation) *=", re.MULTILINE)
_METAIMAGE_COMPRESSED = re.compile(rb"^CompressedData *= *[Tt1]", re.MULTILINE)
_METAIMAGE_VOXELS = re.compile(rb"^ElementDataFile *=(.*)\n", re.MULTILINE)


def open_itk_file(path: Path) -> Acquisition:
    is_nrrd = has_suffix(path, (".nrrd", ".nhdr"))
    with path.open("rb") as stream:
        start = stream.read(1 << 16)
    oriented = (_NRRD_ORIENTATION if is_nrrd else _METAIMAGE_ORIENTATION).search(start)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    shape, frame_count = _checked_size(reader, reader.GetNumberOfComponents())

    def read_frames(indices: Sequence[int]) -> Iterator[Array]:
        if not is_nrrd:
            _check_compressed_voxels(path, start, math.prod(shape) * frame_count * _voxel_type(reader).itemsize)
        return _frames(reader.Execute(), indices)

    doubts = () if oriented else _NO_ORIENTATION
    format_name = "NRRD" if is_nrrd else "MetaImage"
    return Acquisition(format_name, shape, itk_affine(reader), frame_count, read_frames, doubts=doubts)


def from_simpleitk(image: sitk.Image) -> Acquisition:
    shape, frame_count = _checked_size(image, image.GetNumberOfComponentsPerPixel())
    codes = [image.GetMetaData(key) for key in ("qform_code", "sform_code") if image.HasMetaDataKey(key)]
    doubts = _NO_ORIENTATION if codes == ["0", "0"] else ()
    return Acquisition(
        "SimpleITK image", shape, itk_affine(image), frame_count, lambda indices: _frames(image, indices), doubts=doubts
    )


def _check_compressed_voxels(path: Path, start: bytes, expected_bytes: int) -> None:
    """When a MetaImage fails to inflate or comes out short, ITK fills the rest from memory and raises nothing."""
    voxels = _METAIMAGE_VOXELS.search(start)
    if voxels is None or not _METAIMAGE_COMPRESSED.search(start, endpos=voxels.start()):
        return
    name = voxels[1].strip().decode()
    with (path if name.upper() == "LOCAL" else path.parent / name).open("rb") as stream:
        stream.seek(voxels.end() if name.upper() == "LOCAL" else 0)
        size = inflated_size(stream, ZLIB_OR_GZIP, MAX_WHOLE_FILE_BYTES)
    check_unpacked(size, MAX_WHOLE_FILE_BYTES)
    if size < expected_bytes:
        raise EOFError


def _checked_size(image: sitk.Image | sitk.ImageFileReader, components: int) -> tuple[tuple[int, int, int], int]:
    """Slicer saves the frames of a sequence as the components of each voxel."""
    if image.GetPixelID() == sitk.sitkVectorUInt8:
        raise RefusedError(COLOUR_IMAGE)
    voxel_type = _voxel_type(image)
    check_voxel_type(voxel_type)
    size = [*image.GetSize(), 1, 1][: max(3, image.GetDimension())]
    return checked_size([*size, components], voxel_type.itemsize, MAX_WHOLE_FILE_BYTES)


def _voxel_type(image: sitk.Image | sitk.ImageFileReader) -> np.dtype[Any]:
    return sitk.GetArrayFromImage(sitk.Image([1, 1], image.GetPixelID())).dtype


def _frames(image: sitk.Image, indices: Sequence[int]) -> Iterator[Array]:
    voxels = sitk.GetArrayViewFromImage(image)
    grid = image.GetSize()[2::-1]
    if image.GetNumberOfComponentsPerPixel() > 1:
        frames = np.moveaxis(voxels.reshape(*grid, -1), -1, 0)
    else:
        frames = voxels.reshape(-1, *grid)
    for index in indices:
        yield frames[index].astype(np.float32).T  # a copy: the view dies with the image


def itk_affine(image: sitk.Image | sitk.ImageFileReader) -> Array:
    """From the first three indices to RAS millimetres."""
    dimension = image.GetDimension()
    lps = np.eye(4)
    lps[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    lps[:3, 3] = image.GetOrigin()[:3]
    return RAS_TO_LPS @ lps
