"""A site's own Centiloid equations: how they are fitted to GAAIN's scans, and the file that holds them."""

from bapl.calibration.equations import UNCALIBRATED, Calibration, Fit, load_calibration

__all__ = ["UNCALIBRATED", "Calibration", "Fit", "load_calibration"]
