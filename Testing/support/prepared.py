"""Prepared scans and predictions made without the pipeline."""

import hashlib
from pathlib import Path

import numpy as np

from bapl.atlas import GRID_SHAPE, REGIONS
from bapl.result import RegionRead
from bapl.slabs import PRESETS
from bapl_train.cohort import PreparedScan
from bapl_train.evaluation import Predictions


def a_scan(number, grade, *, subject=None, centiloid=None, score=None, folder=None):
    """With a folder, it has an image: noise that is brighter for a higher grade."""
    sha256 = hashlib.sha256(str(number).encode()).hexdigest()
    path = Path(folder or "") / f"{sha256[:32]}.npy"
    if folder:
        noise = np.random.default_rng(number).random(GRID_SHAPE, np.float32)
        np.save(path, (0.6 * grade + 0.4 * noise).astype(np.float16))
    scores = [score or grade] + [1] * (len(REGIONS) - 1)
    regions = tuple(RegionRead(*region, 1.2, 0.3 * (one - 1), one) for region, one in zip(REGIONS, scores, strict=True))
    centiloid = (0.0, 20.0, 80.0)[grade - 1] if centiloid is None else centiloid
    return PreparedScan(
        f"{number}.nii", subject or f"P{number}", grade, "fbb", sha256, 1.2, centiloid, regions, (), path
    )


def scans_graded(grades, folder=None):
    return [a_scan(number, grade, folder=folder) for number, grade in enumerate(grades)]


def probabilities_of(grades, confidence=0.8):
    return np.where(np.eye(3)[np.asarray(grades) - 1], confidence, (1 - confidence) / 2)


def predictions_giving(scans, grades, confidence=0.8):
    """On one slab. `grades` has one grade for each scan, or eleven."""
    by_slice = np.broadcast_to(np.reshape(grades, (len(scans), -1)), (len(scans), 11))
    features = by_slice[..., None] + np.random.default_rng(0).normal(0, 0.3, (len(scans), 11, 6))
    probabilities = probabilities_of(by_slice, confidence)[:, None]
    return Predictions(tuple(scans), (PRESETS["hippocampus"],), probabilities, features, np.zeros(len(scans), int))
