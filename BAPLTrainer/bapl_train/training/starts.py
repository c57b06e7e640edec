"""Finds the weights that a run starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bapl.errors import BaplError
from bapl.network import DEFAULT_MODEL, Model, bundled_models, load_model
from bapl.network.card import CARD_FILE, Backbone
from bapl.network.folder import WEIGHTS_FILE
from bapl.slabs import Slab


@dataclass(frozen=True)
class Start:
    """A model, a file of weights, or with neither, random weights."""

    name: str
    backbone: Backbone
    model: Model | None = None
    file: Path | None = None

    def reads(self, slabs: Sequence[Slab]) -> bool:
        return self.model is not None and all(map(self.model.card.covers, slabs))

    @property
    def label(self) -> str:
        """For a card, which may be shared and so holds no path."""
        return self.model.card.name if self.model else Path(self.name).name


def find_start(choice: str | Path | None, backbone: Backbone | None) -> Start:
    """With no choice: the bundled model of that backbone if there is one, and otherwise ImageNet."""
    wanted: Backbone = backbone or DEFAULT_MODEL
    name = str(choice or (wanted if wanted in bundled_models() else "imagenet"))
    if name.lower() == "random":
        return Start("random", wanted)
    if name.lower() == "imagenet":
        return Start("imagenet", wanted, file=_imagenet_file(wanted))
    path = Path(name).expanduser().resolve()
    if path.is_file() and not (path.name in (CARD_FILE, WEIGHTS_FILE) and (path.parent / CARD_FILE).exists()):
        return Start(str(path), wanted, file=path)
    if not path.exists() and name.lower() not in bundled_models():
        choices = ", ".join(["imagenet", "random", *bundled_models()])
        raise BaplError(f"There is no start '{name}'. Give {choices}, a model folder or a file of weights.")
    model = load_model(name)
    if backbone and model.card.backbone != backbone:
        raise BaplError(f"The starting model '{model.card.name}' is a {model.card.backbone}, not a {backbone}.")
    return Start(name if name.lower() in bundled_models() else str(path), model.card.backbone, model=model)


@cache
def _imagenet_file(backbone: Backbone) -> Path:
    """torchvision's first ImageNet weights, as timm publishes them without pickle. Downloaded once."""
    from huggingface_hub import hf_hub_download

    repository = f"timm/{backbone}.tv_in1k"
    try:
        return Path(hf_hub_download(repository, "model.safetensors", token=False))
    except OSError as error:
        raise BaplError(
            f"The ImageNet weights of {backbone} could not be downloaded. Fetch model.safetensors from "
            f"huggingface.co/{repository} and give it as --start, or give --start random."
        ) from error
