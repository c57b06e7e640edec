"""A scan as the reader hands it to the pipeline."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bapl.result import InputIdentity
from bapl.volume import Volume

TracerSource = Literal["option", "header", "sidecar", "assumed"]


@dataclass(frozen=True)
class Patient:
    """Details for the PDF and DICOM exports. They belong in no result and no log."""

    name: str = ""
    id: str = ""
    birth_date: str = ""
    study_date: str = ""


@dataclass(frozen=True, eq=False)
class Scan:
    """One static image: finite float32 voxels on the patient's own grid, with frames already combined."""

    volume: Volume
    identity: InputIdentity
    tracer: str
    tracer_source: TracerSource
    doubts: tuple[str, ...] = ()
    """Sentences that keep the result from being `ok`, such as strong motion or an assumed tracer."""
    dose_mbq: float | None = None
    uptake_minutes: float | None = None
    patient: Patient = field(default=Patient(), repr=False)
    dicom_files: tuple[Path | str, ...] = field(default=(), repr=False)
    """The source instances of one frame, for the DICOM exports to reference. See `source_headers`."""
    dicom_archive: Path | None = field(default=None, repr=False)
    """The zip whose members `dicom_files` names, if they are not files on disk."""
