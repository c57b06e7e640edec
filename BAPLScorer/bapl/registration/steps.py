"""The steps of the registration, in order."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bapl.atlas import GRID_AFFINE, load_atlas
from bapl.blas import one_blas_thread
from bapl.errors import RefusedError
from bapl.registration import checks
from bapl.registration.fit import Fit, Schedule, fit_template
from bapl.registration.locate import locate_head, settle
from bapl.registration.prepare import coarse_copy, fine_copy, head_crop
from bapl.registration.template import fine_template
from bapl.registration.transform import MniTransform
from bapl.result import RegistrationQuality
from bapl.volume import Array, Volume

BUILT_IN = "built-in"
AFFINE = Schedule(iterations=3, shape_stiffness=1e4)
REFINE = Schedule(iterations=6, terms=(6, 7, 6), shape_stiffness=1e4, warp_stiffness=4e8)


class AffineEngine(Protocol):
    """Another program's affine stage. Affines map MNI to the patient, in RAS millimetres."""

    name: str

    def align(self, scan: Volume, template: Volume, start: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Registration:
    transform: MniTransform
    image: Volume
    """The scan on the atlas grid, in its own units."""
    covered: Array
    """Where the atlas grid lies in the field of view."""
    fit: Fit
    quality: RegistrationQuality
    doubts: tuple[str, ...]


@one_blas_thread()
def register(volume: Volume, engine: AffineEngine | None = None, start: Array | None = None) -> Registration:
    """Register from image content, or from a rough MNI-to-patient affine. Raises `RefusedError` on a failed check."""
    scan = volume.canonical()  # the same arithmetic, and so the same result, for every axis order
    checks.check_extent(scan)
    coarse = coarse_copy(scan)
    checks.check_not_negative(coarse)
    rough = locate_head(coarse) if start is None else settle(coarse, start)
    try:
        checks.check_head_found(rough)
        checks.check_facing_forward(coarse, rough)
        return _refine(scan, rough, engine)
    except RefusedError:
        checks.check_voxel_size(scan, rough)
        raise


def _refine(scan: Volume, rough: Fit, engine: AffineEngine | None) -> Registration:
    head = head_crop(scan, rough.transform.affine)
    fine = fine_copy(head)
    affine, engine_name = _affine_stage(fine, rough.transform.affine, engine)
    fit = fit_template(fine, fine_template(), affine, REFINE)

    image = Volume(head.sample(fit.transform.patient_grid()), GRID_AFFINE)
    covered = image.data != 0
    atlas = load_atlas()
    quality = RegistrationQuality(
        engine=engine_name,
        fit=round(fit.correlation(0), 3),
        head_scale=round(fit.transform.head_scale, 3),
        reference_coverage=round(float(covered[atlas.reference].mean()), 3),
        target_coverage=round(float(covered[atlas.target].mean()), 3),
        min_jacobian=round(fit.transform.min_jacobian(atlas.brain), 3),
    )
    return Registration(fit.transform, image, covered, fit, quality, checks.judge(fit, image, quality))


def _affine_stage(fine: Volume, start: Array, engine: AffineEngine | None) -> tuple[Array, str]:
    template = fine_template()
    if engine is None:
        return fit_template(fine, template, start, AFFINE).transform.affine, BUILT_IN
    before = fit_template(fine, template, start, Schedule(iterations=0))
    aligned = engine.align(Volume(np.nan_to_num(fine.data), fine.affine), before.expected, start)
    # An engine can drift from a good start, so its answer has to fit about as well.
    after = fit_template(fine, template, aligned, Schedule(iterations=0))
    if after.correlation(0) > before.correlation(0) - 0.01:
        return aligned, engine.name
    return start, f"{engine.name} (drifted; start kept)"
