"""What a worker does with one scan."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bapl.batch.inputs import Source
from bapl.batch.record import Record, Settings, stamp_of
from bapl.errors import BaplError
from bapl.options import Options
from bapl.parallel import WorkerCrashedError
from bapl.result import InputIdentity, Result

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

PICTURE_HEIGHT = 150


@dataclass(frozen=True)
class Plan:
    options: Options
    settings: Settings
    staging: Path
    """Where exports wait until their record is stored."""


def score_source(plan: Plan, source: Source) -> Record:
    """Raises BaplError only for what would go wrong with every scan."""
    from bapl.export import write_exports
    from bapl.pipeline import analyse

    settings, stamp = plan.settings, stamp_of(source)
    options = replace(plan.options, tracer=source.tracer or plan.options.tracer, series=source.series)
    analysis = analyse(source.path, options)
    if changed := Settings.of(plan.options, settings.exports, settings.identify).differences(settings):
        raise BaplError(f"The {' and the '.join(changed)} changed during the run, or a worker has another.")
    if stamp_of(source) != stamp:
        return _failure(source, settings, "The scan's files changed while they were being read.")
    return Record(
        analysis.result,
        settings,
        stamp,
        picture=b"" if analysis.result.status == "refused" else _picture(analysis),
        patient=analysis.scan.patient if analysis.scan and settings.identify else None,
        exports=write_exports(analysis, plan.staging / source.key)[0].parent.name if settings.exports else "",
    )


def record_of_error(source: Source, settings: Settings, error: Exception) -> Record:
    """The record of a scan whose job ended in `error`. Raises it again if it would end every job."""
    if isinstance(error, WorkerCrashedError):
        return _failure(source, settings, str(error))
    if isinstance(error, BaplError | ImportError):
        raise error
    # An unforeseen error's own text might quote the scan's header.
    cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    return _failure(source, settings, f"Scoring failed ({cause}). `bapl score` on this scan shows more.")


def _failure(source: Source, settings: Settings, reason: str) -> Record:
    return Record(Result("refused", (reason,), InputIdentity(source.path.name)), settings, "", failed=True)


def _picture(analysis: "Analysis") -> bytes:
    import numpy as np
    from PIL import Image

    from bapl.export.pictures import axial_picture, registration_picture, slab_picture

    panels = [draw(analysis, height=PICTURE_HEIGHT) for draw in (axial_picture, slab_picture, registration_picture)]
    buffer = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(panel) for panel in panels])).save(buffer, "WEBP", quality=65, method=2)
    return buffer.getvalue()
