"""An analysis built by hand around a known transform, for testing what is made from it."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from bapl.atlas import GRID_AFFINE, REGIONS, load_atlas, load_tissues
from bapl.measure import Measurement
from bapl.pipeline import Analysis, Normalised
from bapl.registration import MniTransform, Registration
from bapl.result import (
    InputIdentity,
    ModelSummary,
    NetworkRead,
    PhysicianRead,
    RegionRead,
    RegionScore,
    RegistrationQuality,
    Result,
)
from bapl.scan import Patient, Scan
from bapl.slabs import DEFAULT_SLABS
from bapl.volume import Volume, grid_points
from bapl.voting import vote

HOT_REGION = ("frontal", "left")
PATIENT = Patient("Hong^Gildong==홍^길동", "ID-7741", "19480302", "20240517")
AWKWARD_TEXT = 'a|b:c \\n "quoted" 100% <b>&amp;</b> :=\r\n\n양측 섭취 증가, déjà vu'
OWN_READ = PhysicianRead(2, (RegionScore(*HOT_REGION, 2),), AWKWARD_TEXT, "José Müller", blinded=True)


@cache
def left_frontal_analysis():
    """A tilted, warped head on a coarse grid, with amyloid in the left frontal cortex alone."""
    tissues, raised = load_tissues(), load_atlas().region(*HOT_REGION)
    uptake = sum(tissues.values()) * 0.6 + 1.3 * tissues["white"] + 1.6 * raised
    suvr = Volume(uptake.astype(np.float32), GRID_AFFINE)

    to_patient = np.eye(4)
    to_patient[:3, :3] = Rotation.from_euler("xyz", (12, 4, -7), degrees=True).as_matrix() * (0.92, 0.95, 0.9)
    to_patient[:3, 3] = (31, -12, 205)
    transform = MniTransform(to_patient, np.random.default_rng(0).normal(0, 0.6, (3, 4, 5, 4)))
    affine = np.diag([-3.0, -3.5, 4.0, 1.0])
    affine[:3, 3] = (125, 80, 130)
    volume = Volume(suvr.sample(transform.to_mni(grid_points((64, 62, 42), affine))), affine)

    slabs = tuple(
        vote(slab, np.tile(np.roll((0.9, 0.05, 0.05), grade - 1), (11, 1)))
        for slab, grade in zip(DEFAULT_SLABS, (3, 2, 1), strict=True)
    )
    regions = tuple(
        RegionRead(*key, 1.71, 0.94, 3) if key == HOT_REGION else RegionRead(*key, round(0.9 + n / 100, 2), 0.02, 1)
        for n, key in enumerate(REGIONS)
    )
    quality = RegistrationQuality("built-in", 0.93, 0.92, 1.0, 1.0, 0.8)
    identity = InputIdentity("scan.nii.gz", "ab" * 32, "nifti", (64, 62, 42), (3.0, 3.5, 4.0), 1, 1)
    result = Result(
        status="review",
        reasons=("Centiloid is intermediate (22).",),
        input=identity,
        bapl=3,
        tracer="fbb",
        tracer_source="header",
        suvr=1.1545,
        centiloid=22.2,
        centiloid_calibration="uncalibrated",
        network=NetworkRead(3, slabs[0].probabilities, slabs, "coronal", "cpu"),
        regions=regions,
        registration=quality,
        model=ModelSummary("densenet121", "1.0", "DenseNet121", "Trained on simulated scans only.", "cd" * 32),
    )
    registration = Registration(transform, suvr, np.ones(raised.shape, bool), None, quality, ())
    normalised = Normalised(registration, Measurement(suvr, result.suvr, 1.9, regions, raised))
    return Analysis(result, Scan(volume, identity, "fbb", "header", (), 296.0, 91.0, PATIENT), normalised)


def with_result(analysis, **changes):
    return replace(analysis, result=replace(analysis.result, **changes))


def with_scan(analysis, **changes):
    return replace(analysis, scan=replace(analysis.scan, **changes))
