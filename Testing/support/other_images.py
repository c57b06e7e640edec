"""Images that are not late amyloid PET of a brain, painted on a head's tissues."""

import numpy as np

from bapl.volume import Volume, grid_points
from bapl_train.simulation.anatomy import HEAD_AFFINE, template_anatomy

_GREY = ("cortex", "hippocampus", "striatum", "cerebellar_grey")
_WHITE = ("white", "cerebellar_white", "brainstem")
# Grey matter, white matter, fluid, bone, soft tissue, blur in mm, noise.
LOOKS = {
    "ct": (1040, 1028, 1005, 2100, 1050, 0, 5),
    "t1": (62, 100, 18, 12, 75, 0, 2),
    "t1 of high contrast": (48, 100, 8, 8, 60, 0, 2),
    "t2": (55, 38, 100, 8, 40, 0, 2),
    "flair": (100, 72, 12, 10, 70, 0, 3),
    "fdg": (100, 28, 3, 5, 12, 6, 3),
    "early frames": (100, 50, 8, 8, 15, 7, 6),
}


def head_as(look, anatomy=None):
    grey, white, fluid, bone, soft, blur, noise = LOOKS[look]
    anatomy = anatomy or template_anatomy()
    levels = {"thalamus": (grey + white) / 2, "ventricle": fluid, "csf": fluid, "skull": bone}
    levels |= dict.fromkeys(_GREY, grey) | dict.fromkeys(_WHITE, white)
    data = sum(share * np.float32(levels.get(name, soft) / 255) for name, share in anatomy.tissues.items())
    affine = HEAD_AFFINE.copy()
    affine[:3] = anatomy.shape @ affine[:3]
    data = Volume(data, affine).blurred(blur).data + noise * np.random.default_rng(0).standard_normal(data.shape)
    return Volume(np.abs(data).astype(np.float32), affine)


def body(height_mm, width_mm=420, spacing=4.0):
    """A trunk with a hot liver, heart and bladder, hanging from z = 0."""
    shape = (int(width_mm / spacing), int(width_mm / spacing), int(height_mm / spacing))
    affine = np.diag([spacing] * 3 + [1])
    affine[:3, 3] = -width_mm / 2, -width_mm / 2, -height_mm
    return Volume(trunk(grid_points(shape, affine)) + np.float32(0.01), affine)


def trunk(points):
    """Activity at points relative to the top of the neck, with white matter near 1."""

    def inside(centre, radii):
        return np.linalg.norm((points - np.float32(centre)) / np.float32(radii), axis=-1) < 1

    parts = [
        ((0, -10, -40), (55, 55, 90), 0.3),
        ((0, -20, -130), (200, 80, 70), 0.35),
        ((0, -10, -450), (170, 110, 400), 0.35),
        ((-20, 20, -260), (50, 45, 45), 1.0),
        ((55, 0, -390), (100, 85, 70), 8.0),
        ((-30, 20, -540), (60, 40, 50), 12.0),
        ((0, 30, -740), (35, 35, 35), 30.0),
    ]
    return np.max([np.float32(level) * inside(centre, radii) for centre, radii, level in parts], axis=0)
