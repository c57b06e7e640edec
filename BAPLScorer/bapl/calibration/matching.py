"""Finds each published subject's PET among the folders that GAAIN's archives unpack to."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bapl.batch import Source, list_sources
from bapl.calibration.published import Published, name_parts
from bapl.errors import BaplError
from bapl.reading.tracer import tracers_named

_MRI_WORDS = {"mr", "mri", "t1", "t1w"}
_GE_WORDS = {"c11": "pib", "fmt": "fmm"}


def match_scans(published: Sequence[Published], folders: Sequence[str | Path], tracer: str) -> dict[str, Source]:
    """By subject. A subject without a scan is left out."""
    subjects = {name_parts(one.subject): one.subject for one in published}
    candidates: dict[str, dict[str, Source]] = defaultdict(dict)
    for folder in folders:
        above = len(Path(os.path.abspath(folder)).parent.parts)  # noqa: PTH100
        for source in list_sources(folder):
            names = source.path.parts[above:][::-1]
            kinds = next(filter(None, map(_kinds_named, names)), {tracer})
            subject = next(filter(None, (_subject_named(name, subjects) for name in names)), None)
            if subject and tracer in kinds:
                candidates[subject][source.key] = source
    matched = {}
    for one in published:
        found = [Source(one.path)] if one.path else list(candidates[one.subject].values())
        # Some archives hold each scan both as NIfTI and as DICOM.
        found = [source for source in found if source.path.is_file()] or found
        if len(found) > 1:
            raise BaplError(
                f"Subject '{one.subject}' could be {found[0].path} or {found[1].path}. "
                "Give only the folders of this tracer's scans, or add a path column to the table."
            )
        if found:
            matched[one.subject] = replace(found[0], tracer=tracer)
    if not matched:
        raise BaplError(f"No scan is named after a subject of the table, such as '{published[0].subject}'.")
    if len({source.key for source in matched.values()}) < len(matched):
        raise BaplError("The table gives one scan for two subjects.")
    return matched


def _subject_named(name: str, subjects: dict[tuple[str, ...], str]) -> str | None:
    """The longest wins, so that `Y1008` is not subject `1008`."""
    parts = name_parts(name)
    for length in range(len(parts), 0, -1):
        for start in range(len(parts) - length + 1):
            if subject := subjects.get(parts[start : start + length]):
                return subject
    return None


def _kinds_named(name: str) -> set[str]:
    """The tracers, or MRI, that a file's or folder's name mentions."""
    words = re.findall(r"[^\W_]+", name.casefold())
    return (
        {"mri"} if _MRI_WORDS & set(words) else {*tracers_named(name), *(_GE_WORDS[w] for w in words if w in _GE_WORDS)}
    )
