"""What a batch keeps of each scan, and what decides whether that still holds."""

import hashlib
from dataclasses import dataclass, fields

from bapl.batch.inputs import Source
from bapl.calibration import load_calibration
from bapl.errors import BaplError
from bapl.options import Options
from bapl.result import Result
from bapl.scan import Patient
from bapl.version import VERSION

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    """Everything but the scan that shapes a record. The model and the calibration count by content."""

    tracer: str | None
    model: str
    slab: str
    calibration: str | None
    exports: bool
    identify: bool
    software_version: str = VERSION

    @classmethod
    def of(cls, options: Options, exports: bool, identify: bool) -> "Settings":
        """Raises BaplError for a wrong model, slab or calibration."""
        from bapl.network import load_model

        model = load_model(options.model)
        slabs = _digest([(slab.plane, float(slab.position_mm)) for slab in model.choose_slabs(options.slab)])
        calibration = _digest(load_calibration(options.calibration)) if options.calibration else None
        return cls(options.tracer, _digest(model.card.to_json()), slabs, calibration, exports, identify)

    def differences(self, other: "Settings") -> list[str]:
        names = (field.name for field in fields(self))
        return [name.replace("_", " ") for name in names if getattr(self, name) != getattr(other, name)]


@dataclass(frozen=True)
class Record:
    result: Result
    settings: Settings
    stamp: str
    """Of the scan's files when it was read."""
    failed: bool = False
    """The refusal is for a crash or an error of the program, not a judgement of the scan."""
    picture: bytes = b""
    """WebP, for the gallery."""
    patient: Patient | None = None
    exports: str = ""
    """The scan's folder of exports, relative to the batch's folder."""
    format_version: int = FORMAT_VERSION


def stamp_of(source: Source) -> str:
    """Changes when the stated tracer does, or any file of the scan. Reads no voxels, so that resuming is quick."""
    from bapl.reading import source_files

    try:
        # A batch's own table and gallery may lie in a DICOM folder.
        files = (file for file in source_files(source.path) if file.suffix not in (".csv", ".html"))
        states = [(file.name, file.stat()) for file in files]
    except (OSError, ValueError, BaplError):
        states = []
    return _digest((source.tracer, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
