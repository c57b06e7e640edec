"""What the standard Centiloid pipeline expects of a brain: tissue priors, and how stiffly they may be bent."""

from functools import cache

import numpy as np

from bapl.atlas import ATLAS_FILE
from bapl.volume import Array

PRIORS_FILE = ATLAS_FILE.with_name("priors.npz")
BENDING_WEIGHT_MM2 = 125.0
LEAST_SHARE = 0.01
"""Added to every prior, so that no tissue is impossible anywhere."""

_GREY = {"cortex": 1, "hippocampus": 1, "striatum": 1, "cerebellar_grey": 1, "thalamus": 0.5, "brainstem": 0.2}
_WHITE = {"white": 1, "cerebellar_white": 1, "thalamus": 0.5, "brainstem": 0.8}


@cache
def load_priors() -> Array:
    """The shares of grey and of white matter on the atlas grid."""
    with np.load(PRIORS_FILE) as stored:
        return stored["shares"] / np.float32(255)


def grey_and_white(tissues: dict[str, Array]) -> Array:
    """The shares of named structures as a segmentation of an MRI would class them."""
    return np.array(
        [
            np.sum([np.float32(part) * tissues[name] for name, part in parts.items() if name in tissues], axis=0)
            for parts in (_GREY, _WHITE)
        ]
    )


def with_the_rest(shares: Array) -> Array:
    """Grey, white, and all else as a third class."""
    return np.concatenate([shares, (1 - shares.sum(axis=0, keepdims=True)).clip(0)])
