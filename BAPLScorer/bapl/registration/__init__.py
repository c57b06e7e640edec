"""Registration to MNI space from the PET alone: locate the head, affine, stiff warp, warp of tissues, checks."""

from bapl.registration.steps import AffineEngine, Registration, register, registration_at, warm_up
from bapl.registration.transform import MniTransform

__all__ = ["AffineEngine", "MniTransform", "Registration", "register", "registration_at", "warm_up"]
