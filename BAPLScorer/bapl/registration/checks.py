"""Refuses what is not a late amyloid PET of a whole brain, and doubts what barely is."""

import numpy as np

from bapl.atlas import GRID_AFFINE, load_atlas
from bapl.errors import RefusedError
from bapl.registration.fit import Fit
from bapl.registration.locate import BRAIN_CENTRE, CONVINCING, head_quality, locate_head, settle
from bapl.registration.prepare import coarse_copy
from bapl.result import RegistrationQuality
from bapl.volume import Array, Volume

# Each pair is the limit for any result, then the limit for a result without doubt. docs/method.md has the margins.
FIT = (0.75, 0.80)
REFERENCE_COVERAGE = (0.8, 0.93)
TARGET_COVERAGE = (0.8, 0.93)
WHITE_MATTER_CONTRAST = (1.33, 1.48)
SMALLEST_HEAD = (0.74, 0.80)
LARGEST_HEAD = (1.16, 1.08)
JACOBIAN = (0.3, 0.55)

MIN_HEAD_QUALITY = 0.5
MAX_ELONGATION = 1.4
EXTENT_MM = (60, 3000)
MAX_SPACING_MM = 8
_CHECK_THE_HEADER = "The voxel size in the file's header is probably wrong."
_IMPOSSIBLE_HEAD = f"The head has an impossible size. {_CHECK_THE_HEADER}"
_NO_BRAIN = (
    "The scan did not register: no brain with an amyloid tracer's pattern was found. It may be a CT, an MRI, "
    "a phantom, another body part or noise, or the header may give the wrong orientation."
)


def check_extent(scan: Volume) -> None:
    extent = scan.spacing * scan.data.shape
    if extent.min() < EXTENT_MM[0] or extent.max() > EXTENT_MM[1]:
        size = " x ".join(f"{length:.0f}" for length in extent)
        raise RefusedError(
            f"The image measures {size} mm, an impossible size for a scan of a head. "
            "Slices are missing, or the voxel size in the file's header is wrong."
        )
    if scan.spacing.max() > MAX_SPACING_MM:
        raise RefusedError(f"Voxels of over {MAX_SPACING_MM} mm cannot show the cortex. {_CHECK_THE_HEADER}")


def check_not_negative(coarse: Volume) -> None:
    """Reconstruction leaves PET a little below zero at most, while air in a CT is at -1000."""
    low, high = np.percentile(coarse.data, (5, 99.9))
    if low < -0.3 * high:
        raise RefusedError("This is not a PET scan: much of it lies far below zero, as in a CT or in pure noise.")


def check_head_found(rough: Fit) -> None:
    if head_quality(rough) < MIN_HEAD_QUALITY:
        raise RefusedError(_NO_BRAIN)


def check_facing_forward(coarse: Volume, rough: Fit) -> None:
    """A brain is so nearly symmetric from front to back that a scan stored that way round still fits passably."""
    turned = np.diag([-1.0, -1, 1, 1])
    turned[1, 3] = 2 * BRAIN_CENTRE[1]
    if head_quality(settle(coarse, rough.transform.affine @ turned)) > max(head_quality(rough) + 0.01, FIT[0]):
        raise RefusedError("The head faces backwards: the orientation in the file's header is wrong.")


def check_voxel_size(scan: Volume, rough: Fit) -> None:
    """For a scan that failed another check. If its brain shows up better at another scale, that is the cause."""
    for factor in (2.5, 1.5, 0.65, 0.4):
        rescaled = Volume(scan.data, np.diag([factor] * 3 + [1]) @ scan.affine)
        extent = rescaled.spacing * rescaled.data.shape
        if extent.min() > 100 and extent.max() < 900:
            other = locate_head(coarse_copy(rescaled))
            impossible = not SMALLEST_HEAD[0] <= other.transform.head_scale / factor <= LARGEST_HEAD[0]
            level = dict(zip(other.template.names, other.intensities, strict=True))
            amyloid_like = level["white"] > WHITE_MATTER_CONTRAST[1] * level["cerebellum"]
            if impossible and amyloid_like and head_quality(other) > max(head_quality(rough), CONVINCING):
                raise RefusedError(_IMPOSSIBLE_HEAD)


def judge(fit: Fit, image: Volume, quality: RegistrationQuality) -> tuple[str, ...]:
    """The doubts about a registration. Raises `RefusedError` if it is beyond doubt."""
    if quality.fit < FIT[0] or quality.min_jacobian < JACOBIAN[0]:
        raise RefusedError(_NO_BRAIN)
    if quality.reference_coverage < REFERENCE_COVERAGE[0]:
        raise RefusedError("The cerebellum, which is the reference region, lies outside the field of view.")
    if quality.target_coverage < TARGET_COVERAGE[0]:
        raise RefusedError("Too much of the cortex lies outside the field of view.")
    contrast = _white_matter_contrast(fit)
    # T1 also shows bright white matter, but with sharper edges than PET has, or with less contrast at such edges.
    if _sharpness(image) > (1.42 if contrast > 1.7 else 1.1):
        raise RefusedError("This looks like an MRI or a CT, not a PET scan: its tissue borders are too sharp.")
    if contrast < WHITE_MATTER_CONTRAST[0]:
        raise RefusedError(
            "This is not a late amyloid PET: the pons and the cerebellar white matter do not stand out. "
            "It may be FDG, an early frame, a phantom, an MRI or another body part."
        )
    stretches = np.linalg.svd(fit.transform.affine[:3, :3], compute_uv=False)
    if not SMALLEST_HEAD[0] <= quality.head_scale <= LARGEST_HEAD[0] or stretches[0] > MAX_ELONGATION * stretches[2]:
        raise RefusedError(_IMPOSSIBLE_HEAD)
    doubts = {
        "The scan fits the template poorly. Check the registration.": (
            quality.fit < FIT[1] or quality.min_jacobian < JACOBIAN[1]
        ),
        "Part of the cerebellum, which is the reference region, lies outside the field of view.": (
            quality.reference_coverage < REFERENCE_COVERAGE[1]
        ),
        "Part of the cortex lies outside the field of view.": quality.target_coverage < TARGET_COVERAGE[1],
        "The head is unusually small or large. Check the voxel size and the registration.": not (
            SMALLEST_HEAD[1] <= quality.head_scale <= LARGEST_HEAD[1]
        ),
        "The pons and the cerebellar white matter stand out less than in a late amyloid PET. "
        "Check the tracer and the uptake time.": contrast < WHITE_MATTER_CONTRAST[1],
    }
    return tuple(doubt for doubt, applies in doubts.items() if applies)


def _white_matter_contrast(fit: Fit) -> float:
    """Pons or cerebellar white matter over cerebellar grey: near 2 for every amyloid tracer, whatever the plaque."""

    def level(name: str, least_share: float) -> float:
        values = fit.values[(fit.template.share(name) > least_share) & np.isfinite(fit.values)]
        return float(np.median(values)) if values.size else 0.0

    return max(level("brainstem", 0.8), level("core", 0.55)) / max(level("cerebellar_grey", 0.75), 1e-9)


def _sharpness(image: Volume) -> float:
    """Fine detail over coarse detail in the cerebrum, less the noise that featureless white matter shows."""
    atlas = load_atlas()
    block = np.s_[12:79, 14:96, 38:60]
    fine, middle, coarse = (Volume(image.data[block], GRID_AFFINE).blurred(fwhm).data for fwhm in (3, 8, 14))
    inner = atlas.brain[block] & (image.data[block] != 0)
    detail: Array = (fine - middle).astype(float)
    structure = detail[inner].var() - detail[inner & atlas.deep_white[block]].var()
    return float(np.sqrt(max(structure, 0) / (middle - coarse)[inner].var(dtype=float)))
