"""The DICOM scans among many files, for batch mode."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bapl.errors import RefusedError
from bapl.reading.dicom.choice import candidates
from bapl.reading.dicom.listing import list_series
from bapl.reading.dicom.series import Series
from bapl.reading.dicom.store import open_store


def scans_in_archive(path: Path) -> list[str | None]:
    """The `series` to ask for, for each scan in a zip. A zip of other things holds none."""
    try:
        with open_store(path) as store:
            listing = list_series(store, store.members())
    except RefusedError:
        return [None]
    if not listing.series:
        return [None] if listing.unreadable else []
    uids = [scan[0].uid for scan in _scans(listing.series)]
    return [None] if len(uids) == 1 else list(uids)


def scans_in_files(files: list[Path]) -> list[tuple[Path, str | None]]:
    """Each scan's innermost folder, with the `series` to ask for if that folder holds anything else to score."""
    with open_store(None) as store:
        listing = list_series(store, map(str, files), within_limits=False)
    scans = list(_scans(listing.series))
    owners = sorted((folder, place) for place, scan in enumerate(scans) for folder in _folders(scan))
    found: list[tuple[Path, str | None]] = []
    for place, scan in enumerate(scans):
        folder = Path(os.path.commonpath(_folders(scan)))
        shared = any(other != place for other in _owners_under(folder, owners))
        found.append((folder, scan[0].uid if shared else None))
    readable = {Path(file).parent for series in listing.series for file in series.files}
    return found + [(folder, None) for folder in {Path(file).parent for file in listing.unreadable} - readable]


def repeated_instances(files: list[Path]) -> set[Path]:
    """All but one of the files that a scan has in a folder, since any of them stands for the whole."""
    with open_store(None) as store:
        found = list_series(store, map(str, files), within_limits=False).series
    repeated: set[Path] = set()
    for scan in (*(candidate.series for candidate in candidates(found)), *((series,) for series in found)):
        paths = [Path(file) for series in scan for file in series.files]
        repeated |= set(paths) - set({path.parent: path for path in reversed(paths)}.values())
    return repeated


def _scans(all_series: list[Series]) -> Iterator[tuple[Series, ...]]:
    """Study by study. One with no PET in it stands for itself, to be refused."""
    studies = defaultdict(list)
    for series in all_series:
        studies[series.patient_key, series.study_uid].append(series)
    for study in studies.values():
        yield from [candidate.series for candidate in candidates(study)] or [tuple(study)]


def _owners_under(folder: Path, owners: list[tuple[Path, int]]) -> Iterator[int]:
    for index in range(bisect_left(owners, (folder, 0)), len(owners)):
        if not owners[index][0].is_relative_to(folder):
            return
        yield owners[index][1]


def _folders(scan: tuple[Series, ...]) -> list[Path]:
    return sorted({Path(file).parent for series in scan for file in series.files})
