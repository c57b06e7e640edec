"""Normalised scans on disk, found again by what they hold and never by name or date.

An entry is named after a scan's voxels, its tracer and the code and data that normalise it. A shortcut leads from
the bytes of a scan's files to its entry, so that a second run need not decode them.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

import bapl
from bapl.errors import RefusedError
from bapl.files import written_whole
from bapl.result import RegionRead
from bapl_train.cohort.scans import LabelledScan

FORMAT_VERSION = 1
NOTICE = (
    "This folder holds normalised images of patients, kept to make the next run quick.\n"
    "Do not pass it on with a model. It can be deleted whenever no run is using it.\n"
)

_READING = ("reading/**/*.py", "volume.py")
_NORMALISING = (
    "registration/**/*.py",
    "onnx_*.py",
    "measure.py",
    "atlas.py",
    "tracers.py",
    "volume.py",
    "data/**/[!.]*.*",
)
_OTHER_DATA = ("data/models/", "data/sample/")
_SELF_CONTAINED = (".nii", ".nii.gz", ".nrrd", ".mha", ".mgz", ".zip")
_HEADER_BYTES = 2**16  # anything smaller may be a header that points to voxels elsewhere
_MOST_FILES, _MOST_BYTES = 20_000, 2**31


@dataclass(frozen=True)
class Entry:
    """What normalising gave: a refusal, or measurements with an image beside them."""

    sha256: str
    tracer: str
    refusal: str = ""
    suvr: float = 0.0
    regions: tuple[RegionRead, ...] = ()
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cache:
    folder: Path
    reading: str
    normalising: str

    @classmethod
    def open(cls, folder: Path) -> "Cache":
        folder = folder.resolve()
        (folder / "shortcuts").mkdir(parents=True, exist_ok=True)
        if not (notice := folder / "README.txt").exists():
            notice.write_text(NOTICE, encoding="utf-8")
        return cls(folder, _package_digest(_READING), _package_digest(_NORMALISING))

    def key(self, sha256: str, tracer: str) -> str:
        return _digest(FORMAT_VERSION, self.normalising, sha256, tracer)

    def image_path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def entry(self, key: str) -> Entry | None:
        """None if it is absent or damaged."""
        try:
            entry = msgspec.json.decode((self.folder / f"{key}.json").read_bytes(), type=Entry)
            if not entry.refusal:
                np.load(self.image_path(key), mmap_mode="r")
        except (OSError, ValueError, EOFError, msgspec.DecodeError):
            return None
        return entry

    def store(self, key: str, entry: Entry, image: np.ndarray | None) -> None:
        if image is not None:
            limit = np.finfo(np.float16).max
            with written_whole(self.image_path(key)) as partial:
                np.save(partial, np.clip(image, -limit, limit).astype(np.float16))
        with written_whole(self.folder / f"{key}.json") as partial:
            partial.write_bytes(msgspec.json.encode(entry))

    def follow(self, label: LabelledScan, files_digest: str) -> str | None:
        """The key of the entry that these files led to before, if it is still there."""
        shortcut = self._shortcut(label, files_digest)
        key = shortcut.read_bytes().hex() if shortcut.exists() else None
        return key if key and self.entry(key) else None

    def remember(self, label: LabelledScan, files_digest: str, key: str) -> None:
        with written_whole(self._shortcut(label, files_digest)) as partial:
            partial.write_bytes(bytes.fromhex(key))

    def _shortcut(self, label: LabelledScan, files_digest: str) -> Path:
        name = _digest(FORMAT_VERSION, self.reading, self.normalising, files_digest, label.tracer, label.series)
        return self.folder / "shortcuts" / name


def digest_of_files(path: Path) -> str | None:
    """Of all that reading `path` depends on. None where that is unknown or too much: such a scan is always read."""
    from bapl.reading.folders import walk_files
    from bapl.reading.sidecar import read_sidecar

    try:
        if path.is_dir():
            files = sorted(map(Path, islice(walk_files(path), _MOST_FILES)))
        elif path.name.lower().endswith(_SELF_CONTAINED):
            files = [path]
        else:
            return None
        if len(files) == _MOST_FILES or not _HEADER_BYTES < sum(file.stat().st_size for file in files) < _MOST_BYTES:
            return None
        return _digest(*map(_file_digest, files), read_sidecar(path) if path.is_file() else ())
    except (OSError, RefusedError):
        return None  # reading it will name the cause


@cache
def _package_digest(patterns: Iterable[str]) -> str:
    root = Path(bapl.__file__).parent
    found = (file for pattern in patterns for file in sorted(root.glob(pattern)) if file.is_file())
    files = (file for file in found if not file.relative_to(root).as_posix().startswith(_OTHER_DATA))
    return _digest(bapl.__version__, *map(_file_digest, files))


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
