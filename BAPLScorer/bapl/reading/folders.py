"""Walking a folder tree."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from bapl.reading.filenames import is_clutter

_EXPORTS_NAME = re.compile(r"-bapl(-\d+)?$")


def walk_files(folder: Path, enter: Callable[[Path], bool] = lambda folder: True) -> Iterator[str]:
    """Every file in the folders that `enter` accepts, in no fixed order. Links are followed, each folder once.

    Paths are plain strings, which are several times cheaper to make for the many thousand files of a DICOM study.
    """
    pending, seen = [folder], {folder.resolve()}
    while pending:
        current = pending.pop()
        try:
            entries = os.scandir(current)
        except PermissionError:
            if current == folder:
                raise
            continue
        with entries:
            for entry in entries:
                if is_clutter(entry.name):
                    continue
                if entry.is_file():
                    yield entry.path
                elif entry.is_dir() and enter(child := Path(entry.path)) and not _holds_exports(child):
                    if (target := child.resolve()) not in seen:
                        pending.append(child)
                    seen.add(target)


def _holds_exports(folder: Path) -> bool:
    """Outputs are never inputs."""
    return _EXPORTS_NAME.search(folder.name) is not None and (folder / "result.json").is_file()
