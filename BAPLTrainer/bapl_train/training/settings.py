"""Every choice about one training run."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from bapl.errors import BaplError

# The other imports of bapl load SciPy, which `bapl train --help` should not wait for.
if TYPE_CHECKING:
    from bapl.network.card import Backbone
    from bapl.slabs import Plane, Slab

BACKBONES = ("densenet121", "resnet50", "vgg19")
Augmentation = Literal["none", "shift-flip", "mixup", "jitter-mixup"]
AUGMENTATIONS = get_args(Augmentation)
STAGES = 5

# A model that already reads these slabs needs adjusting; any other start needs teaching.
_ADJUSTING: dict[str, Any] = {"epochs": 4, "learning_rate": 5e-5, "frozen_stages": 2, "fixed_norm": True}
_TEACHING: dict[str, Any] = {"epochs": 20, "learning_rate": 3e-4, "frozen_stages": 0, "fixed_norm": False}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None stands for a default that suits the start; `resolved` fills it in."""

    backbone: "Backbone | None" = None
    start: str | Path | None = None
    """'imagenet', 'random', a bundled model's name, a model folder or a file of weights."""
    centre_weight: float = 0.0025
    """The paper's lambda, on the sum over a batch of 32."""
    centre_rate: float = 0.5
    """The paper's alpha."""
    augmentation: Augmentation = "jitter-mixup"
    mixup_beta: float = 0.2
    """Both parameters of the beta distribution that mixing shares are drawn from."""
    plane: "Plane" = "coronal"
    slab: str | float | None = None
    """One slab to train on, the paper's way. None is all three, or the hippocampus in the axial plane."""
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float | None = None
    frozen_stages: int | None = None
    """How many of the backbone's five stages, from the input on, keep their weights."""
    fixed_norm: bool | None = None
    """Keep the start's batch-normalisation statistics, which a few patients would estimate badly."""
    working_size: int | None = None
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        from bapl.network.card import WORKING_SIZES

        for name in ("epochs", "batch_size", "frozen_stages", "working_size", "seed"):
            if not isinstance(getattr(self, name), int | None):
                raise BaplError(f"The setting {name} must be a whole number.")
        _require_choice("backbone", self.backbone, BACKBONES)
        _require_choice("augmentation", self.augmentation, AUGMENTATIONS)
        _require_choice("plane", self.plane, ("coronal", "axial"))
        _require_choice("size", self.working_size, WORKING_SIZES)
        _require_within("centre weight (lambda)", self.centre_weight, 0, 10)
        _require_within("centre rate (alpha)", self.centre_rate, 0, 1)
        _require_within("mix-up beta", self.mixup_beta, 0.01, 100)
        _require_within("number of epochs", self.epochs, 1, 10_000)
        _require_within("batch size", self.batch_size, 2, 1024)
        _require_within("learning rate", self.learning_rate, 1e-8, 1)
        _require_within("number of frozen stages", self.frozen_stages, 0, STAGES)
        _require_within("seed", self.seed, 0, 2**32 - 1)
        if self.plane == "axial" and str(self.slab).lower() not in ("none", "hippocampus"):
            raise BaplError("The axial plane has one slab, 'hippocampus'.")

    @property
    def slabs(self) -> tuple["Slab", ...]:
        from bapl.slabs import AXIAL_HIPPOCAMPUS, DEFAULT_SLABS, parse_slab

        if self.plane == "axial":
            return (AXIAL_HIPPOCAMPUS,)
        if self.slab is None:
            return DEFAULT_SLABS
        slab = parse_slab(self.slab)
        _require_within("slab's position in mm", slab.position_mm, -95, 60)
        return (slab,)

    def resolved(self) -> "Settings":
        """The same run with every default filled in. Raises `BaplError` if the start or the device cannot be had."""
        from bapl.network.card import DEFAULT_WORKING_SIZE
        from bapl.network.devices import choose_device
        from bapl_train.training.starts import find_start

        choose_device(self.device)
        start = find_start(self.start, self.backbone)
        defaults = {
            **(_ADJUSTING if start.reads(self.slabs) else _TEACHING),
            "working_size": start.model.card.preprocessing.working_size if start.model else DEFAULT_WORKING_SIZE,
        }
        if start.backbone == "vgg19":  # with no batch normalisation, a higher rate silences it
            defaults["learning_rate"] /= 3
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, start=start.name, backbone=start.backbone, **missing)


def _require_choice(what: str, value: object, choices: tuple[object, ...]) -> None:
    if value is not None and value not in choices:
        raise BaplError(f"Unknown {what} '{value}'. Give {', '.join(map(str, choices))}.")


def _require_within(what: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        raise BaplError(f"The {what} must be from {low} to {high}, not {value}.")
