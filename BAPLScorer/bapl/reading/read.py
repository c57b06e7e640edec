"""The steps from a source to a `Scan`, which are the same for every format."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bapl.reading.digest import volume_digest
from bapl.reading.frames import combine_frames
from bapl.reading.limits import check_geometry
from bapl.reading.screening import screen
from bapl.reading.sources import open_source, source_name
from bapl.reading.timing import plan_frames
from bapl.reading.tracer import choose_tracer
from bapl.result import InputIdentity
from bapl.scan import Scan
from bapl.volume import Volume

_PLAUSIBLE_DOSE_MBQ = (10, 2000)


def read_scan(source: Any, *, tracer: str | None = None, series: str | None = None) -> Scan:
    """Read a path, a nibabel image, a SimpleITK image or a `Volume`. Raises `RefusedError` if it cannot be scored.

    `series` picks from a DICOM study, by place in the list that a refusal gives or by UID.
    """
    with np.errstate(all="ignore"):  # damaged numbers overflow; they are caught by value
        acquisition = open_source(source, series)
        check_geometry(acquisition.affine)
        for header in acquisition.headers:
            screen(header)
        choice = choose_tracer(tracer, acquisition.headers)
        plan = plan_frames([header.timing for header in acquisition.headers], acquisition.frame_count, choice.tracer)
        image = combine_frames(acquisition, plan.weights)
    i, j, k = (round(float(step), 4) for step in image.volume.spacing)
    identity = InputIdentity(
        name=source_name(source),
        sha256=volume_digest(image.volume),
        format=acquisition.format,
        shape=acquisition.shape,
        spacing_mm=(i, j, k),
        frames=acquisition.frame_count,
        frames_used=len(image.frames_used),
        series_uid=acquisition.series_uid,
    )
    least, most = _PLAUSIBLE_DOSE_MBQ
    doses = (header.dose_mbq for header in acquisition.headers)
    return Scan(
        volume=image.volume,
        identity=identity,
        tracer=choice.tracer,
        tracer_source=choice.source,
        doubts=(*choice.doubts, *acquisition.doubts, *plan.doubts, *image.doubts),
        dose_mbq=next((round(dose, 1) for dose in doses if dose and least <= dose <= most), None),
        uptake_minutes=plan.uptake_minutes,
        patient=acquisition.patient,
        dicom_files=acquisition.frame_files[image.frames_used[0]] if acquisition.frame_files else (),
        dicom_archive=acquisition.archive,
    )


def read_frames(source: Any, *, series: str | None = None) -> Iterator[Volume]:
    """Every frame as it is stored, one at a time, whatever the header says about tracer or modality."""
    acquisition = open_source(source, series)
    check_geometry(acquisition.affine)
    for frame in acquisition.frames(range(acquisition.frame_count)):
        yield Volume(frame, acquisition.affine)
