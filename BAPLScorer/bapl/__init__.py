"""Brain amyloid plaque load (BAPL) and Centiloid from an amyloid PET. Research use only.

>>> import bapl
>>> result = bapl.score("scan.nii.gz", tracer="fbb")
>>> result.status, result.bapl, result.centiloid
"""

from pathlib import Path
from typing import Any

from bapl.errors import BaplError
from bapl.options import Options
from bapl.result import Result
from bapl.version import VERSION as __version__

__all__ = ["SAMPLE_SCAN", "BaplError", "Result", "__version__", "score"]

SAMPLE_SCAN = Path(__file__).parent / "data" / "sample" / "simulated-fbb.nii.gz"


def score(
    source: Any,
    *,
    tracer: str | None = None,
    series: str | None = None,
    model: str | Path | None = None,
    slab: str | float | None = None,
    device: str = "auto",
    calibration: str | Path | None = None,
    out: str | Path | None = None,
) -> Result:
    """Score a file, a DICOM folder, a nibabel image or a SimpleITK image, and write the exports to `out` if given.

    A scan that cannot be scored gives a result with status "refused". A wrong option raises `BaplError`.
    """
    from bapl.pipeline import analyse  # keeps `import bapl` and `bapl --help` quick

    analysis = analyse(source, Options(tracer, series, model, slab, device, calibration))
    if out is not None:
        from bapl.export import write_exports

        write_exports(analysis, Path(out))
    return analysis.result
