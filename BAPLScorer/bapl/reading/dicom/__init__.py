"""DICOM folders, zips and single files."""

from bapl.reading.dicom.opening import open_archive, open_folder, open_series_of, source_headers

__all__ = ["open_archive", "open_folder", "open_series_of", "source_headers"]
