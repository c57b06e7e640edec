"""Scores GAAIN's scans, compares them with the published values, and stores the equation if it is sound."""

import datetime
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bapl.batch import score_batch
from bapl.calibration.equations import FORMAT_VERSION, Calibration, Fit, load_calibration
from bapl.calibration.matching import match_scans
from bapl.calibration.published import read_published
from bapl.errors import BaplError
from bapl.tables import parse_tracer, write_csv
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, TRACERS

CALIBRATION_FILE = "calibration.json"
PAIRS_FILE = "subjects.csv"

# The Centiloid Project's criteria for a method that reproduces the standard one.
SLOPE_RANGE = (0.98, 1.02)
LARGEST_INTERCEPT = 2.0
R_SQUARED_TO_REPRODUCE = 0.98

# What an equation needs. It corrects slope and intercept, so those need not meet the criteria.
R_SQUARED_TO_CONVERT = 0.7
FEWEST_SCANS = 25
LEAST_SHARE_MEASURED = 0.9
FEWEST_AT_EACH_END = 5
CLEARLY_POSITIVE = 50


@dataclass(frozen=True)
class Pair:
    subject: str
    published: float
    measured: float | None
    """By the standard equation. None if the scan is missing or was refused."""
    note: str = ""


@dataclass(frozen=True)
class Criterion:
    name: str
    value: float
    wanted: str
    met: bool


@dataclass(frozen=True)
class Comparison:
    tracer: str
    pairs: Sequence[Pair]
    fit: Fit

    @classmethod
    def of(cls, tracer: str, pairs: Sequence[Pair]) -> "Comparison":
        published = [pair.published for pair in pairs if pair.measured is not None]
        measured = [pair.measured for pair in pairs if pair.measured is not None]
        if len(set(published)) < 3 or len(set(measured)) < 3:
            raise BaplError(f"Only {len(measured)} of {len(pairs)} subjects were measured: too few to fit a line.")
        slope, intercept = statistics.linear_regression(published, measured)
        r_squared = statistics.correlation(published, measured) ** 2
        return cls(tracer, pairs, Fit(slope, intercept, r_squared, len(measured), datetime.date.today().isoformat()))

    def criteria(self) -> list[Criterion]:
        (low, high), fit, least = SLOPE_RANGE, self.fit, R_SQUARED_TO_REPRODUCE
        return [
            Criterion("Slope", fit.slope, f"{low} to {high}", low <= fit.slope <= high),
            Criterion(
                "Intercept", fit.intercept, f"within {LARGEST_INTERCEPT:g}", abs(fit.intercept) <= LARGEST_INTERCEPT
            ),
            Criterion("R2", fit.r_squared, f"above {least}", fit.r_squared > least),
        ]

    def obstacles(self) -> list[str]:
        """Why the fit must not be used as an equation; empty if it may."""
        fit, obstacles = self.fit, []
        published = [pair.published for pair in self.pairs if pair.measured is not None]
        low = sum(value < CENTILOID_NEGATIVE_BELOW for value in published)
        high = sum(value > CLEARLY_POSITIVE for value in published)
        if fit.scans < FEWEST_SCANS:
            obstacles.append(f"It needs {FEWEST_SCANS} scans, and has {fit.scans}.")
        if fit.scans < LEAST_SHARE_MEASURED * len(self.pairs):
            obstacles.append(f"It needs {LEAST_SHARE_MEASURED:.0%} of the table's {len(self.pairs)} subjects.")
        if min(low, high) < FEWEST_AT_EACH_END:
            obstacles.append(
                f"It needs {FEWEST_AT_EACH_END} scans below {CENTILOID_NEGATIVE_BELOW:.0f} Centiloids and as many "
                f"above {CLEARLY_POSITIVE}, and has {low} and {high}."
            )
        if fit.r_squared <= R_SQUARED_TO_CONVERT or fit.slope <= 0:
            obstacles.append(f"It needs a rising line with R2 above {R_SQUARED_TO_CONVERT}.")
        return obstacles


def calibrate(
    folders: Sequence[str | Path],
    table: str | Path,
    out: str | Path,
    *,
    tracer: str,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Comparison:
    """Unless the comparison has obstacles, put the tracer's equation in `out`/calibration.json beside any others."""
    from filelock import FileLock

    tracer, stored = parse_tracer(tracer) or "", Path(out) / CALIBRATION_FILE
    if not tracer:
        raise BaplError("A calibration needs its tracer.")
    _stored_fits(stored)  # a file that cannot be added to should not wait for the scoring
    published = read_published(Path(table), tracer)
    scans = match_scans(published, folders, tracer)
    folder = Path(out) / tracer
    batch = score_batch(scans.values(), folder, overwrite=True, workers=workers, scheduler=scheduler, quiet=quiet)
    results = {subject: record.result for subject, record in zip(scans, batch.records(), strict=True)}
    pairs = []
    for one in published:
        result = results.get(one.subject)
        measured = TRACERS[tracer].centiloid(result.suvr) if result and result.suvr is not None else None
        note = " ".join(result.reasons) if result else "No scan was found."
        pairs.append(Pair(one.subject, one.centiloid, measured, note))
    rows = ((p.subject, p.published, p.measured and round(p.measured, 2), p.note) for p in pairs)
    write_csv(folder / PAIRS_FILE, ("subject", "published_centiloid", "measured_centiloid", "note"), rows)
    comparison = Comparison.of(tracer, pairs)
    if not comparison.obstacles():
        with FileLock(stored.with_name(f".{stored.name}.lock")):  # another tracer's run may be ending too
            Calibration({**_stored_fits(stored), tracer: comparison.fit}, FORMAT_VERSION).save(stored)
    return comparison


def _stored_fits(path: Path) -> dict[str, Fit]:
    return load_calibration(path).fits if path.exists() else {}
