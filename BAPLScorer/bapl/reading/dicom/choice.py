"""Which series of a study make up the scan."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from bapl.errors import RefusedError
from bapl.reading.acquisition import SeriesChoice, SeriesChoiceError
from bapl.reading.dicom.series import Series
from bapl.reading.dicom.tags import seconds_after
from bapl.reading.limits import MIN_SLICES
from bapl.reading.screening import is_pet, screen
from bapl.reading.tracer import names_other_tracer

_LISTED = 20
_OVERLAP_TOLERANCE_S = 2.0
_MARKS_OF_A_SCAN: tuple[Callable[[Series], bool], ...] = (
    lambda series: len(series.positions) >= MIN_SLICES,
    lambda series: not series.header.uncorrected,
    lambda series: not names_other_tracer(series.header),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One PET scan: a series, or several series that are its frames."""

    series: tuple[Series, ...]

    @property
    def first(self) -> Series:
        return self.series[0]


def candidates(study: list[Series]) -> list[Candidate]:
    """The scans worth scoring, in a fixed order; failing those, the nearest misses, whose refusal names the cause."""
    stacks = [series for series in study if series.grid]
    for wanted in _MARKS_OF_A_SCAN:
        stacks = [series for series in stacks if wanted(series)] or stacks
    return _join_frames(stacks)


def choose(study: list[Series], wanted: str | None) -> Candidate:
    offered = candidates(study)
    if wanted is not None:
        return _named(study, offered, str(wanted).strip())
    if not offered:
        raise _no_pet(study)
    patients = len({series.patient_key for series in study})
    if patients > 1:
        raise _ask(f"The input holds images of {patients} patients.", offered)
    if len(offered) > 1 and all(has(offered[0].first) for has in _MARKS_OF_A_SCAN):
        raise _ask(f"The input holds {len(offered)} PET scans that could be scored.", offered)
    return offered[0]


def _named(study: list[Series], offered: list[Candidate], wanted: str) -> Candidate:
    if wanted in map(str, range(1, len(offered) + 1)):
        return offered[int(wanted) - 1]
    matches = [series for series in study if series.uid == wanted]
    if not matches:
        raise _ask(f"The input holds no series {wanted!r}.", offered) if offered else _no_pet(study)
    among_offered = [candidate for candidate in offered if any(series in matches for series in candidate.series)]
    chosen = among_offered or candidates(matches)
    if not chosen:
        raise _no_pet(matches)
    if len(chosen) > 1 and among_offered:
        raise _ask(f"The input holds {len(chosen)} PET scans with that UID.", offered)
    return chosen[0]


def _no_pet(study: list[Series]) -> RefusedError:
    if not any(is_pet(series.header.modality) for series in study):
        screen(max(study, key=lambda series: len(series.files)).header)
    return RefusedError(
        "The DICOM images are not PET slices with a position in the patient; they may be screen captures or "
        "projections. Export the reconstructed PET series."
    )


def _ask(problem: str, offered: list[Candidate]) -> SeriesChoiceError:
    texts = list(_describe(offered))
    uids = [candidate.first.uid for candidate in offered]
    entries = [
        f"[{place}] {text}" + (f", UID {uid}" if re.fullmatch(r"[\d.]+", uid) else "")
        for place, (text, uid) in enumerate(zip(texts[:_LISTED], uids, strict=False), 1)
    ]
    if len(offered) > _LISTED:
        entries.append(f"and {len(offered) - _LISTED} more")
    error = SeriesChoiceError(
        f"{problem} Choose one with --series, by its place in this list or by its UID: {'; '.join(entries)}."
    )
    error.choices = tuple(
        SeriesChoice(uid if uid and uids.count(uid) == 1 else str(place), text)
        for place, (text, uid) in enumerate(zip(texts, uids, strict=True), 1)
    )
    return error


def _describe(offered: list[Candidate]) -> Iterator[str]:
    """Patients and studies are only numbered: their names, IDs and dates belong in no message."""
    patients = list(dict.fromkeys(candidate.first.patient_key for candidate in offered))
    studies = list(dict.fromkeys(candidate.first.study_uid for candidate in offered))
    for candidate in offered:
        series = candidate.first
        frames = sum(part.frame_count for part in candidate.series)
        details = [
            f"patient {patients.index(series.patient_key) + 1}" if len(patients) > 1 else "",
            f"study {studies.index(series.study_uid) + 1}" if len(studies) > 1 else "",
            f'series number {series.number} "{series.description}"',
            f"{len(series.positions)} slices",
            f"{frames} frames" if frames > 1 else "",
        ]
        yield ", ".join(filter(None, details))


def _join_frames(stacks: list[Series]) -> list[Candidate]:
    alike = defaultdict(list)
    for series in sorted(stacks, key=lambda series: (series.patient_key, series.study_uid, series.number, series.uid)):
        grid = series.grid and series.grid.rounded()
        name = re.sub(r"\d+", "", series.description)  # "Frame 1", "Frame 2"
        alike[series.patient_key, series.study_uid, grid, series.shared_by_frames, series.header, name].append(series)
    joined = []
    for group in alike.values():
        joined += [Candidate(tuple(group))] if _are_frames(group) else [Candidate((series,)) for series in group]
    return joined


def _are_frames(group: list[Series]) -> bool:
    """Two reconstructions of one scan can agree in every tag, so frames must follow each other or say 'dynamic'."""
    positions = [series.positions for series in group]
    fullest = max(positions, key=len)
    if not all(some <= fullest for some in positions):
        return False
    if any(series.frame_count > 1 for series in group):
        return False
    images = [series.slices[0] for series in group]
    times = [image.time_of_day for image in images if image.time_of_day is not None]
    if len(set(times)) < 2 or len(times) < len(images):
        names = {series.description.lower() for series in group}
        return all(series.is_dynamic for series in group) and (len(names) == 1 or "frame" in names.pop())
    spans = sorted(
        (seconds_after(time, times[0]), image.duration_s or 0) for time, image in zip(times, images, strict=True)
    )
    return all(
        start < later and start + duration <= later + _OVERLAP_TOLERANCE_S
        for (start, duration), (later, _) in pairwise(spans)
    )
