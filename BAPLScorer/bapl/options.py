"""The choices that a user can make about scoring."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    tracer: str | None = None
    """fbb, fbp, fmm, nav or pib. None takes it from the header or the sidecar."""
    series: str | None = None
    """Which series of a DICOM study, by its place in the listed candidates or by its UID."""
    model: str | Path | None = None
    """A bundled model's name or a model folder. None is the bundled DenseNet121."""
    slab: str | float | None = None
    """A preset's name or a coronal MNI position. None reads the model's own slabs."""
    device: str = "auto"
    calibration: str | Path | None = None
    """A file written by `bapl calibrate`."""
