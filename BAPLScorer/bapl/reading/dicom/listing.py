"""Sorts the files of a study into series, from their headers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from pydicom import Dataset, filereader
from pydicom.uid import DeflatedExplicitVRLittleEndian

from bapl.errors import RefusedError
from bapl.reading.dicom.series import Series, read_grid, read_series, read_slice
from bapl.reading.dicom.store import Store, quiet_pydicom, read_dataset
from bapl.reading.dicom.tags import Tags, image_tags
from bapl.reading.filenames import looks_like_dicom
from bapl.reading.inflation import RAW_DEFLATE, inflated_size
from bapl.reading.limits import (
    MAX_DEFLATED_DICOM_BYTES,
    MAX_HEADER_BYTES,
    check_files,
    check_frames,
    check_unpacked,
    check_voxels,
)
from bapl.reading.screening import is_pet

# More than the UID, because some anonymisers give every series the same one.
_SERIES_IDENTITY = ("SeriesInstanceUID", "PatientID", "Modality", "SeriesNumber", "CorrectedImage")


@dataclass
class Listing:
    series: list[Series] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Files that begin as DICOM and cannot be parsed. If they were slices, their series shows a gap."""


@quiet_pydicom()
def list_series(store: Store, files: Iterable[str], *, within_limits: bool = True) -> Listing:
    """With `within_limits`, refuses at the first header that announces too large a scan."""
    found: dict[tuple[object, ...], Series] = {}
    unreadable = []
    for file in files:
        try:
            with store.open(file) as stream:
                dataset = _read_header(stream)
            if dataset is not None:
                _add(dataset, file, found, within_limits)
        except RefusedError:
            if within_limits:
                raise
            unreadable.append(file)
        except Exception:  # parsers fail on damaged bytes in every way there is
            unreadable.append(file)
    return Listing(list(found.values()), unreadable)


def _read_header(stream: BinaryIO) -> Dataset | None:
    start = stream.read(1024)
    if not looks_like_dicom(start):
        return None
    if DeflatedExplicitVRLittleEndian.encode() in start:
        stream.seek(132)
        filereader.read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
        check_unpacked(inflated_size(stream, RAW_DEFLATE, MAX_DEFLATED_DICOM_BYTES), MAX_DEFLATED_DICOM_BYTES)
    stream.seek(0)
    dataset = read_dataset(stream, stop_before_pixels=True, defer_size=MAX_HEADER_BYTES)
    return dataset if "Rows" in dataset else None  # not a DICOMDIR, a report or a list-mode file


def _add(dataset: Dataset, file: str, found: dict[tuple[object, ...], Series], within_limits: bool) -> None:
    top = Tags(dataset)
    identity = tuple(top.text(keyword) for keyword in _SERIES_IDENTITY)
    pet = is_pet(top.text("Modality") or None)
    if pet and within_limits and "NumberOfFrames" in dataset:
        _check_announced_size(top)
    for index, tags in image_tags(dataset) if pet else [(None, top)]:
        image = read_slice(tags, file, index) if pet else None
        grid = read_grid(tags) if image else None
        key = (*identity, grid and grid.rounded())  # a series can hold a stray picture on another grid
        if key not in found:
            found[key] = read_series(tags, grid)
            if pet and within_limits:
                _check_announced_size(top)
        series = found[key]
        if series.files[-1:] != [file]:
            series.files.append(file)
        if image and series.grid:
            series.slices.append(image)


def _check_announced_size(tags: Tags) -> None:
    rows, columns, slices, frames, images = (
        int(tags.number(keyword) or 1)
        for keyword in ("Rows", "Columns", "NumberOfSlices", "NumberOfTimeSlices", "NumberOfFrames")
    )
    check_frames(frames)
    check_files(images)
    check_voxels(rows * columns * (slices if frames == 1 else 1))  # some writers count the slices of all frames
    check_unpacked(rows * columns * images * 2)
