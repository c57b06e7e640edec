"""Which tracer was used, from the user's option and from what headers call it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bapl.errors import RefusedError
from bapl.reading.acquisition import Header
from bapl.scan import TracerSource
from bapl.tracers import BAPL_TRACER, TRACERS, stated_tracer

HOW_TO_STATE = f"State it with --tracer ({', '.join(TRACERS)}), or with the tracer selector in Slicer."


def _pattern(anywhere: str, whole_words: str) -> re.Pattern[str]:
    return re.compile(rf"{anywhere}|(?<![a-z])(?:1[18][fc])?(?:{whole_words})(?![a-z])", re.IGNORECASE)


_AMYLOID = {
    "fbb": _pattern(r"fl[uo]+r[o-]?betaben|neuraceq|bay\W?94\W?9172", r"fbb|av\W?1(?!\d)"),
    "fbp": _pattern(r"fl[uo]+r[o-]?betapir|amyvid", r"fbp|av[\W_]?45(?!\d)"),
    "fmm": _pattern(r"flutemetamol|vizamyl|ge\W?067", r"fmm|flute"),
    "nav": _pattern(r"(nav|azd)[\W_]?4694|flutafuranol", r"nav"),
    "pib": _pattern(r"pittsburgh?|6\W?oh\W?bta", r"pib"),
}
_NOT_AMYLOID = _pattern(
    r"glucose|fdg|taucipir|tauvid|av\W?1451|av\W?133|t807|mk\W?6240|pi\W?2620|ro\W?\d*948|thk|pbb3|gtp\W?1|psma|dota"
    r"|dopa|cholin|methionin|tyrosin|thymidin|fluciclovin|raclopride|fallypride|flumazenil|fp\W?cit|pe2i|ucb\W?[jh]"
    r"|pk\W?11195|pbr\W?28|dpa\W?71|miso|ammonia|acetate|sodium.fluoride|rubidium|h2o",
    r"fet|flt|naf|fes|water|tau",
)
# Words that a scanner puts in the field when its list lacks the tracer.
_SAYS_NOTHING = re.compile(
    r"[\W\d_]|fluorine|fluoride|fluor|carbon|others?|unknown|unspecified|undefined|none|solution|amyloid|beta|tracer"
    r"|anonymi[sz]ed|anonymous|removed|radiopharmaceutical|brain|pet|[fc]",
    re.IGNORECASE,
)
_HALF_LIVES_S = {
    "fluorine-18": 6586,
    "carbon-11": 1221,
    "oxygen-15": 122.2,
    "nitrogen-13": 598,
    "gallium-68": 4063,
    "rubidium-82": 75.5,
    "copper-64": 45_720,
    "zirconium-89": 282_300,
    "iodine-124": 360_800,
}


@dataclass(frozen=True)
class TracerChoice:
    tracer: str
    source: TracerSource
    doubts: tuple[str, ...] = ()


def tracers_named(text: str) -> list[str]:
    """The amyloid tracers that `text` mentions, by any of their names."""
    return [tracer for tracer, pattern in _AMYLOID.items() if pattern.search(text)]


def names_other_tracer(header: Header) -> bool:
    return any(_NOT_AMYLOID.search(name) for name in header.tracer_names)


def choose_tracer(option: str | None, headers: Sequence[Header]) -> TracerChoice:
    claims: list[tuple[str, TracerSource]] = [] if option is None else [(stated_tracer(option), "option")]
    unknown = None
    for header in headers:
        source: TracerSource = "sidecar" if header.place == "sidecar" else "header"
        for name in header.tracer_names:
            if _NOT_AMYLOID.search(name):
                raise RefusedError(f"The tracer is not an amyloid tracer: the {source} names {_quoted(name)}.")
            matches = [(tracer, source) for tracer in tracers_named(name)]
            claims += matches
            if not matches and _SAYS_NOTHING.sub("", name):
                unknown = f"The tracer in the {source}, {_quoted(name)}, is not a known amyloid tracer."
    choice = _settle(claims, unknown)
    for header in headers:
        _check_isotope(header, choice)
    return choice


def _settle(claims: list[tuple[str, TracerSource]], unknown: str | None) -> TracerChoice:
    if not claims:
        if unknown:
            raise RefusedError(f"{unknown} If it is one under another name: {HOW_TO_STATE}")
        doubt = f"The tracer is not stated, so {TRACERS[BAPL_TRACER].name} was assumed. {HOW_TO_STATE}"
        return TracerChoice(BAPL_TRACER, "assumed", (doubt,))
    tracer, source = claims[0]
    for other, other_source in claims:
        if other != tracer:
            raise RefusedError(
                f"The tracer is in conflict: the {source} says {TRACERS[tracer].name} "
                f"and the {other_source} says {TRACERS[other].name}. Correct the one that is wrong."
            )
    if unknown and claims == [(tracer, "option")]:
        return TracerChoice(tracer, source, (f"{unknown} The scan was read as {TRACERS[tracer].name}, as stated.",))
    return TracerChoice(tracer, source)


def _check_isotope(header: Header, choice: TracerChoice) -> None:
    half_life = header.half_life_s or 0.0
    isotope = next(
        (name for name, known in _HALF_LIVES_S.items() if math.isclose(half_life, known, rel_tol=0.02)), None
    )
    if isotope is None or isotope == ("carbon-11" if choice.tracer == "pib" else "fluorine-18"):
        return
    if isotope not in ("carbon-11", "fluorine-18"):
        raise RefusedError(f"The tracer is not an amyloid tracer: the {header.place} gives the isotope {isotope}.")
    advice = HOW_TO_STATE if choice.source == "assumed" else "Correct the one that is wrong."
    raise RefusedError(
        f"The tracer is in conflict: the {header.place} gives the isotope {isotope}, "
        f"which {TRACERS[choice.tracer].name} does not hold. {advice}"
    )


def _quoted(name: str) -> str:
    return repr(name.strip()[:64])
