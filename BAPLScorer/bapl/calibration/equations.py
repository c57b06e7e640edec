"""The fit of this software's Centiloid to the published one, and the file that stores it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.tracers import TRACERS, Tracer
from bapl.version import VERSION

FORMAT_VERSION = 1
UNCALIBRATED = "uncalibrated"


@dataclass(frozen=True)
class Fit:
    """measured Centiloid = slope x published Centiloid + intercept"""

    slope: float
    intercept: float
    r_squared: float
    scans: int
    date: str
    software_version: str = VERSION


@dataclass(frozen=True)
class Calibration:
    fits: dict[str, Fit]
    """By tracer."""
    format_version: int

    def equation(self, tracer: str) -> Tracer | None:
        """From this software's SUVR to the published scale. None for a tracer that was not calibrated."""
        if (fit := self.fits.get(tracer)) is None:
            return None
        standard = TRACERS[tracer]
        intercept = (standard.intercept - fit.intercept) / fit.slope
        return replace(standard, slope=standard.slope / fit.slope, intercept=intercept)

    def describe(self, tracer: str) -> str:
        if (equation := self.equation(tracer)) is None:
            return UNCALIBRATED
        fit = self.fits[tracer]
        return (
            f"calibrated on {fit.scans} scans on {fit.date} with bapl {fit.software_version} (R2 {fit.r_squared:.3f}): "
            f"{equation.slope:.2f} x SUVR {'-' if equation.intercept < 0 else '+'} {abs(equation.intercept):.2f}"
        )

    def save(self, path: Path) -> None:
        with written_whole(path) as partial:
            partial.write_text(json.dumps(asdict(self), indent=2, allow_nan=False) + "\n", encoding="utf-8")


def load_calibration(path: str | Path) -> Calibration:
    import msgspec

    path = Path(path)
    if not path.is_file():
        raise BaplError(f"There is no calibration file at {path}.")
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if (version := stored.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise BaplError(f"{path.name} has format {version}. Upgrade bapl to use it.")
        calibration = msgspec.convert(stored, Calibration)
    except msgspec.DecodeError as error:
        raise BaplError(f"{path.name} is not a file written by `bapl calibrate`: {error}.") from error
    for tracer, fit in calibration.fits.items():
        if tracer not in TRACERS or fit.slope <= 0:
            raise BaplError(f"{path.name} holds no usable equation for '{tracer}'. Run `bapl calibrate` again.")
    return calibration
