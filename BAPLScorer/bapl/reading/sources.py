"""Hands each kind of source to its reader. Readers are imported on use, since their libraries are slow to load."""

import importlib
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from bapl.errors import BaplError, RefusedError
from bapl.reading.acquisition import Acquisition
from bapl.reading.damage import refusing_damage
from bapl.reading.discovery import image_files_in
from bapl.reading.filenames import (
    ECAT_SUFFIXES,
    ITK_SUFFIXES,
    PAIR_VOXEL_SUFFIXES,
    has_suffix,
    is_image_file,
    looks_like_dicom,
)
from bapl.reading.memory import from_array
from bapl.reading.sidecar import read_sidecar
from bapl.volume import Volume


def source_name(source: Any) -> str:
    """The name of the file or folder, without the folders above it."""
    path = _path_of(source)
    if path is None:
        return "image in memory"
    return Path(os.path.abspath(path)).name or str(path)  # noqa: PTH100 (resolve() would name a link's target)


def open_source(source: Any, series: str | None = None) -> Acquisition:
    """Read the headers of a source, and no voxels yet."""
    if isinstance(source, str) and not source:  # as a Path it would mean the working folder
        raise RefusedError("There is no such file or folder.")
    with refusing_damage():
        if isinstance(source, str | os.PathLike):
            return _open_path(Path(source), series)
        acquisition = _open_image(source)
        path = _path_of(source)
        return _with_sidecar(acquisition, path) if path else acquisition


def _path_of(source: Any) -> Path | None:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    filename = source.get_filename() if hasattr(source, "get_filename") else None
    return Path(filename) if filename else None


def _open_image(image: Any) -> Acquisition:
    if isinstance(image, Volume):
        return from_array("volume", image.data, image.affine)
    if hasattr(image, "get_subheaders") and image.get_filename():
        return _open_image_file(Path(image.get_filename()))
    if hasattr(image, "dataobj"):
        from bapl.reading.nifti import from_nibabel

        return from_nibabel(image)
    if hasattr(image, "GetPixelID"):
        from bapl.reading.itk_formats import from_simpleitk

        return from_simpleitk(image)
    raise BaplError(f"A {type(image).__name__} cannot be scored. Give a path, a nibabel image or a SimpleITK image.")


def _open_path(path: Path, series: str | None) -> Acquisition:
    if path.is_dir():
        return _open_folder(path, series)
    if not path.is_file():
        raise RefusedError("There is no such file or folder.")
    if is_image_file(path):
        return _with_sidecar(_open_image_file(path), path)
    with path.open("rb") as stream:
        start = stream.read(132)
    from bapl.reading import dicom

    if path.name.upper() == "DICOMDIR":
        return _open_folder(path.parent, series)
    if looks_like_dicom(start):
        return dicom.open_series_of(path, series)
    if has_suffix(path, ".zip"):
        return dicom.open_archive(path, series)
    if has_suffix(path, PAIR_VOXEL_SUFFIXES):
        return _open_image_file(path)  # which says that its header is missing
    raise RefusedError(
        "The file is not in a format that can be read: DICOM (also zipped), NIfTI, Analyze, NRRD, MetaImage or ECAT 7."
    )


def _open_folder(folder: Path, series: str | None) -> Acquisition:
    from bapl.reading import dicom

    if (acquisition := dicom.open_folder(folder, series)) is not None:
        return acquisition
    files = image_files_in(folder)
    if len(files) == 1:
        return _open_path(files[0], series)
    if files:
        raise RefusedError(f"The folder holds {len(files)} image files. Name one, or score them all with bapl batch.")
    raise RefusedError("The folder holds no DICOM images and no image file.")


def _open_image_file(path: Path) -> Acquisition:
    _import_nibabel_alone()
    if has_suffix(path, ITK_SUFFIXES):
        from bapl.reading.itk_formats import open_itk_file

        return open_itk_file(path)
    if has_suffix(path, ECAT_SUFFIXES):
        from bapl.reading.ecat import open_ecat

        return open_ecat(path)
    from bapl.reading.nifti import open_nifti

    return open_nifti(path)


def _import_nibabel_alone() -> None:
    """nibabel imports pydicom whenever it can, only to decode a header extension, and that doubles its import time."""
    if sys.modules.keys().isdisjoint(("nibabel", "pydicom")):
        sys.modules["pydicom"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("nibabel")
        finally:
            del sys.modules["pydicom"]


def _with_sidecar(acquisition: Acquisition, path: Path) -> Acquisition:
    return replace(acquisition, headers=(*acquisition.headers, *read_sidecar(path)))
