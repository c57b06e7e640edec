"""The files of a DICOM study, on disk or inside a zip. A zip is never unpacked to disk."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

import pydicom
from pydicom import uid

from bapl.errors import RefusedError
from bapl.reading.damage import refusing_damage
from bapl.reading.filenames import is_clutter
from bapl.reading.limits import check_files, check_unpacked

_ZIP_ENTRY_BYTES = 400  # a generous size for one entry of a zip's table of contents
_ENCRYPTED = 0x1
_READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Store:
    """Opens files by name: a path, or a member of the zip."""

    def __init__(self, archive: zipfile.ZipFile | None) -> None:
        self._archive = archive

    def open(self, name: str | Path) -> BinaryIO:
        return cast(BinaryIO, self._archive.open(str(name))) if self._archive else Path(name).open("rb")

    def members(self) -> list[str]:
        entries = self._archive.infolist() if self._archive else []
        check_unpacked(sum(entry.file_size for entry in entries))
        if any(entry.flag_bits & _ENCRYPTED for entry in entries):
            raise RefusedError("The zip is protected by a password. Unpack it and give the folder.")
        if any(entry.compress_type not in _READABLE_METHODS for entry in entries):  # Windows packs large ones so
            raise RefusedError("The zip uses a compression that cannot be read. Unpack it and give the folder.")
        names = (entry.filename for entry in entries if not entry.is_dir())
        return sorted(name for name in names if not is_clutter(name.rpartition("/")[2]))


@contextmanager
def open_store(archive: Path | None) -> Iterator[Store]:
    with nullcontext() if archive is None else _open_zip(archive) as opened:
        yield Store(opened)


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """Its warnings about malformed values quote them, and they may be a patient's details."""
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        yield


def _open_zip(path: Path) -> zipfile.ZipFile:
    with refusing_damage("The zip"):
        with path.open("rb") as stream:  # ZipFile lists every entry before it can be asked how many there are
            end = zipfile._EndRecData(stream)  # type: ignore[attr-defined]
        entries, table_bytes = end[zipfile._ECD_ENTRIES_TOTAL], end[zipfile._ECD_SIZE]  # type: ignore[attr-defined]
        check_files(max(entries, table_bytes // _ZIP_ENTRY_BYTES))
        return zipfile.ZipFile(path)


def read_dataset(stream: BinaryIO, **options: Any) -> pydicom.Dataset:
    """Also reads the files of old archives, which have no preamble and do not name their encoding."""
    dataset = pydicom.dcmread(stream, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return dataset
