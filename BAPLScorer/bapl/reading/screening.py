"""Refusals that a header alone justifies."""

import re

from bapl.errors import RefusedError
from bapl.reading.acquisition import Header

_PET = re.compile(r"\bPE?T\b")
_OTHER_MODALITIES = {"CT": "a CT", "MR": "an MRI", "MRI": "an MRI", "NM": "a SPECT or planar scan"}
_UNCORRECTED = re.compile(
    r"(?<![a-z])(nac|(no|non|not|without)[ _-]?(ac|attn?|att[a-z]*[ _-]?corr[a-z]*)|(un|non[ _-]?)corrected)(?![a-z])",
    re.IGNORECASE,
)


def says_uncorrected(description: str) -> bool:
    return _UNCORRECTED.search(description) is not None


def is_pet(modality: str | None) -> bool:
    return modality is None or _PET.search(modality) is not None


def screen(header: Header) -> None:
    if not is_pet(header.modality):
        kind = _OTHER_MODALITIES.get(header.modality or "", "another kind of image")
        raise RefusedError(f"This is not a PET scan: the {header.place} says that it is {kind}.")
    if header.uncorrected:
        raise RefusedError(
            f"This PET is not corrected for attenuation, according to its {header.place}. "
            "Use the attenuation-corrected series."
        )
