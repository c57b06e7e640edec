"""From a path or an image in memory to a `Scan`, or to a `RefusedError` that names the cause."""

from bapl.reading.discovery import FoundScan, find_scans
from bapl.reading.read import read_scan
from bapl.reading.sources import source_name

__all__ = ["FoundScan", "find_scans", "read_scan", "source_name"]
