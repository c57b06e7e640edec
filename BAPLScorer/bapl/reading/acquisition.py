"""What the reader of each format returns: a grid, what the header says, and frames that are read on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bapl.errors import RefusedError
from bapl.reading.damage import refusing_damage
from bapl.scan import Patient
from bapl.volume import Array

UNKNOWN_SIDES = (
    "Left and right are unknown, because {cause}. The sides in this result may be swapped; "
    "score the original DICOM series to be sure of them."
)


@dataclass(frozen=True)
class SeriesChoice:
    series: str
    """What to pass as `series` to get this scan."""
    text: str


class SeriesChoiceError(RefusedError):
    """The user has to say which scan of a DICOM study is meant."""

    choices: tuple[SeriesChoice, ...] = ()


@dataclass(frozen=True)
class Timing:
    """Seconds on any one clock, as the header gives them. None is unknown."""

    starts: Sequence[float] | None = None
    durations: Sequence[float] | None = None
    injection: float | None = None


@dataclass(frozen=True)
class Header:
    """What a file's header or sidecar says about the scan."""

    place: str = "header"
    modality: str | None = None
    uncorrected: bool = False
    tracer_names: tuple[str, ...] = ()
    half_life_s: float | None = None
    dose_mbq: float | None = None
    timing: Timing = Timing()


@dataclass(frozen=True, eq=False)
class Acquisition:
    format: str
    shape: tuple[int, int, int]
    affine: Array
    frame_count: int
    read_frames: Callable[[Sequence[int]], Iterator[Array]]
    """Yields the frames with these ascending indices, one at a time. They may be the caller's own arrays."""
    headers: tuple[Header, ...] = ()
    doubts: tuple[str, ...] = ()
    series_uid: str | None = None
    patient: Patient = field(default=Patient(), repr=False)
    frame_files: Sequence[tuple[Path | str, ...]] = field(default=(), repr=False)
    archive: Path | None = None

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        with refusing_damage():
            yield from self.read_frames(indices)
