"""The images behind a result that a scene has stored.

The scan is not registered again: another version or engine would place it otherwise than the result says.
"""

from dataclasses import replace

from bapl.decide import centiloid_doubts, regional_doubts, vote_doubts
from bapl.errors import BaplError
from bapl.export.parts import scored
from bapl.measure import measure
from bapl.pipeline import Normalised
from bapl.registration import MniTransform, registration_at
from bapl.result import Result
from bapl.scan import Scan

_SUVR_TOLERANCE = 0.02  # room for another version's measurement, but not for an image that was moved or edited


def normalised_as_saved(scan: Scan, transform: MniTransform, saved: Result) -> Normalised:
    registration = registration_at(
        scan.volume, transform, scored(saved.registration), _registration_doubts(scan, saved)
    )
    measurement, suvr = measure(registration), scored(saved.suvr)
    if abs(measurement.suvr / suvr - 1) > _SUVR_TOLERANCE:
        raise BaplError("The saved result cannot be reproduced by this installation. Score the scan again.")
    return Normalised(registration, replace(measurement, suvr=suvr, regions=saved.regions))


def _registration_doubts(scan: Scan, saved: Result) -> tuple[str, ...]:
    """The saved reasons, less those that reading another slab gives afresh."""
    network = scored(saved.network)
    others = {
        *scan.doubts,
        *centiloid_doubts(network.grade, scored(saved.centiloid)),
        *regional_doubts(network.grade, saved.regions),
        *vote_doubts(network),
    }
    return tuple(reason for reason in saved.reasons if reason not in others)
