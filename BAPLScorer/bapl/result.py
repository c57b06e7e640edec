"""The result of scoring one scan, and its JSON form."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

from bapl.errors import BaplError
from bapl.version import VERSION

FORMAT_VERSION = 1
RESEARCH_NOTICE = "Research use only. Not a medical device. BAPL is a plaque load, not a diagnosis."

Status = Literal["ok", "review", "refused"]
Probabilities = tuple[float, float, float]


@dataclass(frozen=True)
class Versioned:
    """What every stored format has in common."""

    format_version: int


@dataclass(frozen=True)
class InputIdentity:
    name: str
    """The file, folder or volume name, without the folders above it."""
    sha256: str | None = None
    """Digest of the voxels and their geometry; None if they could not be read."""
    format: str | None = None
    shape: tuple[int, int, int] | None = None
    spacing_mm: tuple[float, float, float] | None = None
    frames: int | None = None
    frames_used: int | None = None
    series_uid: str | None = None


@dataclass(frozen=True)
class SliceVote:
    position_mm: float
    grade: int
    probabilities: Probabilities


@dataclass(frozen=True)
class SlabVote:
    name: str
    position_mm: float
    grade: int
    probabilities: Probabilities
    slices: tuple[SliceVote, ...]


@dataclass(frozen=True)
class NetworkRead:
    grade: int
    probabilities: Probabilities
    """Those of the slab that decided the grade."""
    slabs: tuple[SlabVote, ...]
    plane: str
    device: str


@dataclass(frozen=True)
class RegionRead:
    name: str
    side: str
    suvr: float
    raised_share: float
    score: int


@dataclass(frozen=True)
class RegistrationQuality:
    engine: str
    fit: float
    """Correlation between the scan and the fitted template, over the brain."""
    head_scale: float
    reference_coverage: float
    target_coverage: float
    min_jacobian: float


@dataclass(frozen=True)
class ModelSummary:
    name: str
    version: str
    backbone: str
    origin: str
    """One sentence on the training data, to be shown wherever a grade is."""
    sha256: str


@dataclass(frozen=True)
class RegionScore:
    name: str
    side: str
    score: int


@dataclass(frozen=True)
class PhysicianRead:
    grade: int
    regions: tuple[RegionScore, ...] = ()
    comment: str = ""
    reader: str = ""
    blinded: bool = False
    """True if it was entered before the model's grade was shown."""


@dataclass(frozen=True)
class Result:
    """A refused result holds `reasons` and `input`, and no grade or measurement."""

    status: Status
    reasons: tuple[str, ...]
    input: InputIdentity
    bapl: int | None = None
    tracer: str | None = None
    tracer_source: str | None = None
    suvr: float | None = None
    centiloid: float | None = None
    centiloid_calibration: str | None = None
    """'uncalibrated', or a description of the site's equation."""
    network: NetworkRead | None = None
    regions: tuple[RegionRead, ...] = ()
    registration: RegistrationQuality | None = None
    model: ModelSummary | None = None
    physician_read: PhysicianRead | None = None
    notice: str = RESEARCH_NOTICE
    software_version: str = VERSION
    format_version: int = FORMAT_VERSION

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Result":
        import msgspec

        try:
            # The version comes first, because a later format may have other fields.
            if (version := msgspec.json.decode(text, type=Versioned).format_version) > FORMAT_VERSION:
                raise BaplError(f"This result has format {version}. Upgrade bapl to open it.")
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise BaplError(f"This is not a BAPL result: {error}.") from error
