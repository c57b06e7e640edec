"""From a folder, a zip or one file of a series to an `Acquisition`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom import Dataset

from bapl.errors import RefusedError
from bapl.reading.acquisition import Acquisition
from bapl.reading.damage import DAMAGED
from bapl.reading.dicom.choice import Candidate, choose
from bapl.reading.dicom.listing import Listing, list_series
from bapl.reading.dicom.pixels import read_volumes
from bapl.reading.dicom.series import Series, Slice
from bapl.reading.dicom.stack import Stack, build_stack
from bapl.reading.dicom.store import Store, open_store, quiet_pydicom, read_dataset
from bapl.reading.folders import walk_files
from bapl.reading.limits import MAX_FILES, check_files, checked_size
from bapl.scan import Scan
from bapl.volume import Array

_COHORT_FILES = 1000


def open_folder(folder: Path, series: str | None) -> Acquisition | None:
    """None if there is no DICOM image in it."""
    with open_store(None) as store:
        listing = _list(store, _counted(walk_files(folder.absolute())), series, None)
        return _open(store, listing, series, None) if listing.series or listing.unreadable else None


def open_archive(path: Path, series: str | None) -> Acquisition:
    with open_store(path) as store:
        listing = _list(store, store.members(), series, path.absolute())
        if not listing.series and not listing.unreadable:
            raise RefusedError("The zip holds no DICOM images. Unpack it and give the image file or folder.")
        return _open(store, listing, series, path.absolute())


def open_series_of(file: Path, series: str | None) -> Acquisition:
    """The scan that `file` belongs to, from the files beside it."""
    file = file.absolute()
    with open_store(None) as store:
        own = list_series(store, [str(file)]).series
        if not own:
            raise RefusedError(
                "The DICOM file holds no image, or is truncated or damaged. Give the folder of the series."
            )
        listing = list_series(store, _counted({str(file), *walk_files(file.parent, enter=lambda folder: False)}))
        listing.series = [found for found in listing.series if found.patient_key == own[0].patient_key]
        return _open(store, listing, series or own[0].uid, None)


def source_headers(scan: Scan) -> list[Dataset]:
    """The instances in `scan.dicom_files`, without their pixels, whether they lie on disk or in a zip."""
    headers = []
    with open_store(scan.dicom_archive) as store, quiet_pydicom():
        for file in scan.dicom_files:
            with store.open(file) as stream:
                headers.append(read_dataset(stream, stop_before_pixels=True))
    return headers


def _list(store: Store, files: list[str], series: str | None, archive: Path | None) -> Listing:
    """A batch asks for one series after another from a cohort in one folder or zip, which is listed only once."""
    if series is None or len(files) < _COHORT_FILES:
        return list_series(store, files)
    states = map(os.stat, [archive] if archive else files)
    stamp = tuple((state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states)
    return _remembered_listing(archive, tuple(files), stamp)


@lru_cache(maxsize=1)
def _remembered_listing(archive: Path | None, files: tuple[str, ...], stamp: object) -> Listing:
    with open_store(archive) as store:
        return list_series(store, files)


def _counted(files: Iterable[str]) -> list[str]:
    listed = list(islice(files, MAX_FILES + 1))
    check_files(len(listed))
    return sorted(listed)


def _open(store: Store, listing: Listing, wanted: str | None, archive: Path | None) -> Acquisition:
    if not listing.series:
        raise RefusedError(DAMAGED.format(subject="A DICOM file of the series"))
    candidate = choose(listing.series, wanted)
    files = {file for series in candidate.series for file in series.files}
    if not files.isdisjoint(listing.unreadable):
        raise RefusedError(DAMAGED.format(subject="A DICOM file of the series"))
    acquisition = _acquisition(store, candidate, archive)
    folders = {os.path.dirname(file) for file in files}  # noqa: PTH120 (a Path for each file would be slow)
    if any(os.path.dirname(file) in folders for file in listing.unreadable):  # noqa: PTH120
        doubt = "The series may be incomplete: a DICOM file beside it is damaged and was left out."
        return replace(acquisition, doubts=(*acquisition.doubts, doubt))
    return acquisition


def _acquisition(store: Store, candidate: Candidate, archive: Path | None) -> Acquisition:
    series, grid = candidate.first, candidate.first.grid
    assert grid is not None

    def same_pixels(one: Slice, other: Slice) -> bool:
        first, second = read_volumes(store, [[one], [other]], grid)
        return np.array_equal(first, second)

    stack = build_stack(candidate.series, grid, same_pixels)
    shape, frame_count = checked_size([grid.columns, grid.rows, len(stack.frames[0]), len(stack.frames)], 2)

    def read_frames(indices: Sequence[int]) -> Iterator[Array]:
        with open_store(archive) as reopened:
            yield from read_volumes(reopened, [stack.frames[index] for index in indices], grid)

    return Acquisition(
        format="DICOM",
        shape=shape,
        affine=stack.affine,
        frame_count=frame_count,
        read_frames=read_frames,
        headers=(replace(series.header, timing=stack.timing),),
        doubts=tuple(_doubts(series, stack)),
        series_uid=series.uid,
        patient=series.patient,
        frame_files=[tuple(dict.fromkeys(image.file for image in frame)) for frame in stack.frames],
        archive=archive,
    )


def _doubts(series: Series, stack: Stack) -> Iterator[str]:
    slices, frames = len(stack.frames[0]), len(stack.frames)
    # Some writers count the slices of all frames. What is here is evenly spaced, so only ends can be lacking.
    if slices < series.stated_slices != slices * frames:
        yield f"The series may be incomplete: its header announces {series.stated_slices} slices and {slices} are here."
    if frames < series.stated_frames:
        yield f"The series may be incomplete: its header announces {series.stated_frames} frames and {frames} are here."
    if any(image.slope is None for frame in stack.frames for image in frame):
        yield (
            "The DICOM images lack their rescale slope. If a converter dropped it, the slices are out of scale with "
            "each other. Use the originals."
        )
    if series.is_lossy:
        yield "The images were stored with lossy compression, which changes their values. Use the originals."
