"""Registration to MNI space from the PET alone: locate the head, affine, stiff warp, checks."""

from bapl.registration.steps import AffineEngine, Registration, register
from bapl.registration.transform import MniTransform

__all__ = ["AffineEngine", "MniTransform", "Registration", "register"]
