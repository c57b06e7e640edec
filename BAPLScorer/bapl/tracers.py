"""The amyloid tracers and their standard Centiloid equations (sources in docs/method.md)."""

from dataclasses import dataclass

from bapl.errors import BaplError

CENTILOID_NEGATIVE_BELOW = 10.0
CENTILOID_POSITIVE_ABOVE = 30.0
BAPL_TRACER = "fbb"


@dataclass(frozen=True)
class Tracer:
    name: str
    slope: float
    intercept: float
    window_minutes: tuple[float, float]
    """The standard imaging window after injection."""

    def centiloid(self, suvr: float) -> float:
        return self.slope * suvr + self.intercept

    def suvr(self, centiloid: float) -> float:
        return (centiloid - self.intercept) / self.slope


TRACERS = {
    "fbb": Tracer("florbetaben", 153.4, -154.9, (90, 110)),
    "fbp": Tracer("florbetapir", 175.4, -182.3, (50, 70)),
    "fmm": Tracer("flutemetamol", 121.42, -121.16, (90, 110)),
    "nav": Tracer("NAV4694", 100 / 1.174, -102.8 / 1.174, (50, 70)),
    "pib": Tracer("PiB", 100 / 1.067, -100.9 / 1.067, (50, 70)),
}


def stated_tracer(option: str) -> str:
    """The key of `TRACERS` that a user's option means."""
    if option.lower() not in TRACERS:
        raise BaplError(f"Unknown tracer '{option}'. Choose from {', '.join(TRACERS)}.")
    return option.lower()
