"""A result in words, shared by the command line, the panel and the reports."""

from bapl.result import Result
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE, TRACERS

PLAQUE_LOAD = {1: "no plaque load", 2: "minor plaque load", 3: "significant plaque load"}
STATUS_WORDS = {"ok": "OK", "review": "Needs review", "refused": "Not scored"}


def impression(grade: int) -> str:
    return "amyloid negative" if grade == 1 else "amyloid positive"


def headline(result: Result) -> str:
    """For example "BAPL 3: significant plaque load, amyloid positive"."""
    if result.network is None:
        return STATUS_WORDS["refused"]
    grade = result.network.grade
    if result.bapl is None:
        return f"{impression(grade).capitalize()} (network grade {grade}; BAPL is defined for florbetaben only)"
    return f"BAPL {grade}: {PLAQUE_LOAD[grade]}, {impression(grade)}"


def centiloid_zone(centiloid: float) -> str:
    if centiloid < CENTILOID_NEGATIVE_BELOW:
        return "negative"
    return "intermediate" if centiloid <= CENTILOID_POSITIVE_ABOVE else "positive"


def centiloid_words(centiloid: float) -> str:
    """A whole number, unless rounding would carry it into another zone."""
    return str(round(centiloid) if centiloid_zone(round(centiloid)) == centiloid_zone(centiloid) else centiloid)


def tracer_words(result: Result) -> str:
    if result.tracer is None:
        return "unknown"
    sources = {"option": "as stated", "header": "from the header", "sidecar": "from the sidecar", "assumed": "assumed"}
    return f"{TRACERS[result.tracer].name} ({sources[result.tracer_source or 'assumed']})"


def summary(result: Result) -> str:
    """The text that `bapl score` prints."""
    reasons = [f"  - {reason}" for reason in result.reasons]
    lines = [result.input.name, headline(result)]
    if result.network is None or result.model is None or result.centiloid is None:
        return "\n".join(lines + reasons)
    centiloid, zone = centiloid_words(result.centiloid), centiloid_zone(result.centiloid)
    lines += [
        f"Status     {STATUS_WORDS[result.status]}",
        *reasons,
        f"Tracer     {tracer_words(result)}",
        f"Centiloid  {centiloid} ({zone}; {result.centiloid_calibration}), SUVR {result.suvr:.2f}",
        "Slabs      " + ", ".join(f"{slab.name}: {slab.grade}" for slab in result.network.slabs),
        "",
        f"{'Region':<34}{'Side':<7}SUVR  Raised  Score",
        *(
            f"{region.name:<34}{region.side:<7}{region.suvr:4.2f}  {region.raised_share:6.0%}  {region.score:5}"
            for region in result.regions
        ),
        "",
        f"Model {result.model.name}. {result.model.origin}",
        result.notice,
    ]
    return "\n".join(lines)
