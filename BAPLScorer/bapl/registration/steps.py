"""The steps of the registration, in order."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bapl.atlas import GRID_AFFINE, load_atlas
from bapl.blas import one_blas_thread
from bapl.errors import RefusedError
from bapl.registration import checks
from bapl.registration.fit import Fit, Schedule, fit_template
from bapl.registration.locate import locate_head, settle
from bapl.registration.prepare import coarse_copy, fine_copy, head_crop
from bapl.registration.segment import segment, segmenter
from bapl.registration.template import fine_template
from bapl.registration.tissue_warp import WARP_TERMS, priors, warp_to_priors
from bapl.registration.transform import MniTransform
from bapl.result import RegistrationQuality
from bapl.volume import Array, Volume

BUILT_IN = "built-in"
AFFINE = Schedule(iterations=3, shape_stiffness=1e4, steps_per_hessian=3)
REFINE = Schedule(iterations=6, terms=WARP_TERMS, shape_stiffness=1e4, warp_stiffness=4e8, steps_per_hessian=6)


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
    """The fit of intensities, which the last warp moves by a millimetre or two."""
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
        with ThreadPoolExecutor(1) as meanwhile:
            facing = meanwhile.submit(checks.check_facing_forward, coarse, rough)
            try:
                return _refine(scan, rough, engine)
            finally:
                facing.result()  # its refusal names the cause of any other
    except RefusedError:
        checks.check_voxel_size(scan, rough)
        raise


def warm_up() -> None:
    """Load now what the first registration would otherwise wait for."""
    segmenter()
    priors()


def registration_at(
    volume: Volume, transform: MniTransform, quality: RegistrationQuality, doubts: tuple[str, ...]
) -> Registration:
    """A stored registration, taken up without moving the scan."""
    image = _on_the_atlas(head_crop(volume.canonical(), transform.affine), transform)
    fit = fit_template(fine_copy(image), fine_template(), np.eye(4), Schedule(iterations=0))
    return Registration(transform, image, image.data != 0, replace(fit, transform=transform), quality, doubts)


def unchecked_fit(volume: Volume) -> Fit:
    """The fit of intensities alone, without the checks that only a real scan has to pass."""
    rough = locate_head(coarse_copy(volume)).transform.affine
    fine = fine_copy(head_crop(volume, rough))
    return fit_template(fine, fine_template(), _affine_stage(fine, rough, None)[0], REFINE)


def _refine(scan: Volume, rough: Fit, engine: AffineEngine | None) -> Registration:
    head = head_crop(scan, rough.transform.affine)
    fine = fine_copy(head)
    affine, engine_name = _affine_stage(fine, rough.transform.affine, engine)
    fit = fit_template(fine, fine_template(), affine, REFINE)
    transform = warp_to_priors(segment(fit), fit.transform)

    image = _on_the_atlas(head, transform)
    covered = image.data != 0
    atlas = load_atlas()
    quality = RegistrationQuality(
        engine=engine_name,
        fit=round(fit.correlation(0), 3),
        head_scale=round(transform.head_scale, 3),
        reference_coverage=round(float(covered[atlas.reference].mean()), 3),
        target_coverage=round(float(covered[atlas.target].mean()), 3),
        min_jacobian=round(transform.min_jacobian(atlas.brain), 3),
    )
    return Registration(transform, image, covered, fit, quality, checks.judge(fit, image, quality))


def _on_the_atlas(head: Volume, transform: MniTransform) -> Volume:
    return Volume(head.sample(transform.patient_grid()), GRID_AFFINE)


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
