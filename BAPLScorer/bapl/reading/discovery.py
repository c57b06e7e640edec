"""Finds the scans in a folder tree or a BIDS dataset."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bapl.errors import BaplError
from bapl.reading.filenames import (
    PAIR_HEADER_SUFFIXES,
    PAIR_VOXEL_SUFFIXES,
    companion,
    has_suffix,
    image_stem,
    is_image_file,
    looks_like_dicom,
)
from bapl.reading.folders import walk_files
from bapl.reading.sidecar import BIDS_DESCRIPTION, sidecar_files

_NOT_RAW_SCANS = ("derivatives", "sourcedata", "code", "stimuli")
_DETACHED_VOXELS = re.compile(r"^(?:data ?file:|ElementDataFile *=)(.+)", re.MULTILINE)
_SEGMENTATION_SUFFIXES = (".seg.nrrd", ".seg.nhdr")


@dataclass(frozen=True)
class FoundScan:
    path: Path
    series: str | None = None
    """The UID to pass to `read_scan`, where the path holds more than one DICOM scan."""


def find_scans(folder: str | Path) -> list[FoundScan]:
    """Every image file and every DICOM PET scan under `folder`, sorted by path.

    A DICOM study or a zip with no usable PET is listed too, so that its refusal is on record.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise BaplError(f"{folder} is not a folder.")
    images, others = _split(_files(folder))
    found = [FoundScan(path) for path in images if not has_suffix(path, ".zip")]
    archives = [path for path in images if has_suffix(path, ".zip")]
    loose = [path for path in others if _may_be_dicom(path)]
    if archives or loose:
        from bapl.reading.dicom.survey import scans_in_archive, scans_in_files

        found += [FoundScan(path, series) for path in archives for series in scans_in_archive(path)]
        found += [FoundScan(path, series) for path, series in scans_in_files(loose)]
    return sorted(found, key=lambda scan: (scan.path, scan.series or ""))


def repeated_files(files: Sequence[Path]) -> set[Path]:
    """Those of these absolute paths that are parts of a scan for which another of them stands.

    A shell's `*` lists every part: a sidecar, the voxels beside a header, each slice of a DICOM series.
    """
    images, others = _split(files)
    repeated: set[Path] = set()
    for image in images:
        with suppress(OSError):  # reading the scan will name the cause
            is_pair = has_suffix(image, PAIR_HEADER_SUFFIXES)
            repeated |= {part for part in source_files(image) if is_pair or not has_suffix(part, PAIR_VOXEL_SUFFIXES)}
    if len(loose := [path for path in others if _may_be_dicom(path)]) > 1:
        from bapl.reading.dicom.survey import repeated_instances

        repeated |= repeated_instances(loose)
    return repeated.intersection(files).difference(images)


def source_files(path: str | Path) -> list[Path]:
    """Every file on which the scan at `path` can depend, found without reading voxels."""
    path = Path(path).absolute()
    if path.name.upper() == "DICOMDIR":
        path = path.parent
    if path.is_dir():
        return sorted(map(Path, walk_files(path)))
    if is_image_file(path):
        companions = (companion(path, suffixes) for suffixes in (PAIR_HEADER_SUFFIXES, PAIR_VOXEL_SUFFIXES, (".mat",)))
        return sorted({path, *filter(None, companions), *_detached_voxels(path), *sidecar_files(path)})
    if _may_be_dicom(path):
        return sorted({path, *map(Path, walk_files(path.parent, enter=lambda folder: False))})
    return [path]


def _detached_voxels(header: Path) -> list[Path]:
    if not has_suffix(header, (".nhdr", ".mhd")):
        return []
    with header.open(encoding="utf-8", errors="replace") as stream:
        names = _DETACHED_VOXELS.findall(stream.read(1 << 16))
    return [file for name in names if (file := header.parent / name.strip()).is_file()]


def image_files_in(folder: Path) -> list[Path]:
    """The image files and zips under `folder`."""
    return _split(_files(folder))[0]


def _files(folder: Path) -> list[Path]:
    def enter(child: Path) -> bool:
        in_dataset = (child.parent / BIDS_DESCRIPTION).is_file()
        return child.name != "derivatives" and not (in_dataset and child.name in _NOT_RAW_SCANS)

    return sorted(map(Path, walk_files(folder, enter)))


def _split(files: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The files that are scans by their name, and those that could only be DICOM."""
    images, others = [], []
    for path in files:
        if has_suffix(path, ".zip"):
            images.append(path)
        elif not is_image_file(path):
            others.append(path)
        elif not has_suffix(path, PAIR_VOXEL_SUFFIXES + _SEGMENTATION_SUFFIXES) and not _is_other_bids_image(path):
            images.append(path)
    return images, others


def _is_other_bids_image(path: Path) -> bool:
    """BIDS keeps images in sub-X/[ses-Y/]datatype/ and ends the name of a PET in _pet."""
    subject = path.name.split("_")[0]
    in_bids = subject.startswith("sub-") and subject in path.absolute().parent.parts[-3:-1]
    return in_bids and not image_stem(path).lower().endswith("_pet")


def _may_be_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return looks_like_dicom(stream.read(132))
    except OSError:
        return False
