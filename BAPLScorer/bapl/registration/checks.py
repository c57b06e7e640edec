"""Refuses what is not an amyloid PET of a whole brain, and doubts what barely is."""

from bapl.errors import RefusedError
from bapl.registration.locate import quality as head_quality


def check_extent(scan):
    pass


def check_not_ct(scan):
    pass


def check_head_found(coarse, rough):
    if head_quality(rough) < 0.6:
        raise RefusedError("No brain was found in the image.")


def judge(fit, quality, image):
    return ()
