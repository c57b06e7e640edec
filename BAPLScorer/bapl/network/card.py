"""model.json: what a model is, what it may be given, and how it was made."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from bapl.errors import BaplError
from bapl.result import Versioned
from bapl.slabs import DEFAULT_SLABS, SLICE_PIXELS, SUVR_WINDOW, Plane, Slab

CARD_FILE = "model.json"
FORMAT_VERSION = 1
WORKING_SIZES = (64, 96, 128, 160, 192, 224)
DEFAULT_WORKING_SIZE = 128

Backbone = Literal["densenet121", "resnet50", "vgg19"]
Storage = Literal["float32", "float16", "int8"]


@dataclass(frozen=True)
class Preprocessing:
    working_size: int = DEFAULT_WORKING_SIZE
    """The side, in pixels, that slices are shrunk to before the first layer."""
    slice_pixels: int = SLICE_PIXELS
    suvr_window: float = SUVR_WINDOW
    reference_region: str = "whole cerebellum"


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    format_version: int = FORMAT_VERSION
    name: str
    version: str = "1"
    backbone: Backbone
    origin: str
    """One sentence on the training data, shown wherever a grade is."""
    preprocessing: Preprocessing = Preprocessing()
    plane: Plane = "coronal"
    valid_ranges_mm: tuple[tuple[float, float], ...]
    """Every slice of a slab must lie within one of these ranges of MNI position."""
    default_slabs: tuple[Slab, ...] = DEFAULT_SLABS
    temperature: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0
    storage: Storage = "float16"
    weights_sha256: str = ""
    training: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    def covers(self, slab: Slab) -> bool:
        first, last = slab.slice_positions[[0, -1]]
        return slab.plane == self.plane and any(low <= first and last <= high for low, high in self.valid_ranges_mm)

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @classmethod
    def from_json(cls, text: bytes) -> "ModelCard":
        try:
            # The version comes first, because a later format may have other fields.
            if (version := msgspec.json.decode(text, type=Versioned).format_version) > FORMAT_VERSION:
                raise BaplError(f"This model has format {version}. Upgrade bapl to use it.")
            card = msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise BaplError(f"The model's {CARD_FILE} is not valid: {error}.") from error
        if card.preprocessing not in map(Preprocessing, WORKING_SIZES):
            raise BaplError("This model was trained on slices prepared in another way than this version prepares them.")
        if not card.default_slabs or not all(map(card.covers, card.default_slabs)):
            raise BaplError(f"The model's {CARD_FILE} is not valid: it needs default slabs within its valid ranges.")
        return card
