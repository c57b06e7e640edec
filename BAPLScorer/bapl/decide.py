"""Joins the network's read and the measurement into a result, and says where they leave doubt."""

from collections.abc import Iterator

from bapl.calibration import UNCALIBRATED, Calibration
from bapl.measure import Measurement
from bapl.registration import Registration
from bapl.result import ModelSummary, NetworkRead, RegionRead, Result
from bapl.scan import Scan
from bapl.summary import centiloid_words, centiloid_zone
from bapl.tracers import BAPL_TRACER, CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE, TRACERS

CLEAR_MAJORITY = 8
"""Of a slab's 11 slices, this many must lie on the same side of a grade boundary."""
CLEAR_PROBABILITY = 0.6


def decide(
    scan: Scan,
    registration: Registration,
    measurement: Measurement,
    network: NetworkRead,
    model: ModelSummary,
    calibration: Calibration | None = None,
) -> Result:
    site_equation = calibration.equation(scan.tracer) if calibration else None
    centiloid = round((site_equation or TRACERS[scan.tracer]).centiloid(measurement.suvr), 1)
    reasons = (
        *scan.doubts,
        *registration.doubts,
        *centiloid_doubts(network.grade, centiloid),
        *regional_doubts(network.grade, measurement.regions),
        *vote_doubts(network),
    )
    return Result(
        status="review" if reasons else "ok",
        reasons=reasons,
        input=scan.identity,
        bapl=network.grade if scan.tracer == BAPL_TRACER else None,
        tracer=scan.tracer,
        tracer_source=scan.tracer_source,
        suvr=round(measurement.suvr, 4),
        centiloid=centiloid,
        centiloid_calibration=calibration.describe(scan.tracer) if calibration else UNCALIBRATED,
        network=network,
        regions=measurement.regions,
        registration=registration.quality,
        model=model,
    )


def centiloid_doubts(grade: int, centiloid: float) -> Iterator[str]:
    zone, shown = centiloid_zone(centiloid), centiloid_words(centiloid)
    read = "negative" if grade == 1 else "positive"
    if zone == "intermediate":
        yield (
            f"Centiloid is intermediate ({shown}): "
            f"{CENTILOID_NEGATIVE_BELOW:.0f} to {CENTILOID_POSITIVE_ABOVE:.0f} neither excludes nor confirms amyloid."
        )
    elif zone != read:
        yield f"The network reads the scan as {read}, but Centiloid is {zone} ({shown})."


def regional_doubts(grade: int, regions: tuple[RegionRead, ...]) -> Iterator[str]:
    highest = max(region.score for region in regions)
    if highest > grade:
        where = "; ".join(f"{region.side} {region.name}" for region in regions if region.score == highest)
        yield (
            f"The network reads grade {grade}, but the measurement scores {highest} here: {where}. "
            "The raised cortex may lie between the slabs."
        )
    elif highest < grade:
        yield f"The network reads grade {grade}, but no region's measured score is above {highest}."


def vote_doubts(network: NetworkRead) -> Iterator[str]:
    """A vote is close if no slab clearly reaches the grade, or if one nearly exceeds it."""
    grade = network.grade
    reached = any(
        sum(one.grade >= grade for one in slab.slices) >= CLEAR_MAJORITY
        and sum(slab.probabilities[grade - 1 :]) >= CLEAR_PROBABILITY
        for slab in network.slabs
    )
    held = all(
        sum(one.grade <= grade for one in slab.slices) >= CLEAR_MAJORITY
        and sum(slab.probabilities[:grade]) >= CLEAR_PROBABILITY
        for slab in network.slabs
    )
    if not (reached and held):
        lower = grade - 1 if not reached else grade
        yield f"The slices' vote between grades {lower} and {lower + 1} is close."
