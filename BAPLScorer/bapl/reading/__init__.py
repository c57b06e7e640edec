"""From a path or an image in memory to a `Scan`, or to a `RefusedError` that names the cause."""

from bapl.reading.acquisition import SeriesChoice, SeriesChoiceError
from bapl.reading.discovery import FoundScan, find_scans, repeated_files, source_files
from bapl.reading.read import read_frames, read_scan
from bapl.reading.sources import source_name

__all__ = [
    "FoundScan",
    "SeriesChoice",
    "SeriesChoiceError",
    "find_scans",
    "read_frames",
    "read_scan",
    "repeated_files",
    "source_files",
    "source_name",
]
