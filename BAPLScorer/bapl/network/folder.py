"""Reading and writing a model folder. Its weights are plain numbers, named as in the torch network."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.network.card import CARD_FILE, ModelCard, Storage
from bapl.volume import Array

WEIGHTS_FILE = "weights.safetensors"
MAX_CARD_MB = 10
MAX_WEIGHTS_MB = 200
_SCALE = ".scale"

LAYOUT_DIGESTS = {"densenet121": "3f0d3a7c3a86366a", "resnet50": "8e60050f2e0011af", "vgg19": "7689f9c89add42e1"}
"""The `layout_digest` of each torch network, so that either runtime is only ever given weights that fit it."""

Weights = dict[str, Array]


def write_model(folder: Path, card: ModelCard, weights: Mapping[str, Array]) -> ModelCard:
    """Store `weights` as `card.storage` says, and return the card with their digest."""
    content = safetensors.numpy.save(_packed(weights, card.storage))
    card = replace(card, weights_sha256=hashlib.sha256(content).hexdigest())
    folder.mkdir(parents=True, exist_ok=True)
    with written_whole(folder / WEIGHTS_FILE) as partial:
        partial.write_bytes(content)
    write_card(folder, card)  # last, because the card is what makes the folder a model
    return card


def write_card(folder: Path, card: ModelCard) -> None:
    text = card.to_json()
    ModelCard.from_json(text)  # never store a card that could not be loaded
    with written_whole(folder / CARD_FILE) as partial:
        partial.write_bytes(text)


def read_card_text(folder: Path) -> bytes:
    return _read(folder / CARD_FILE, MAX_CARD_MB)


def read_weights(folder: Path, card: ModelCard) -> Weights:
    """The weights as float32, checked against the card's digest."""
    content = _read(folder / WEIGHTS_FILE, MAX_WEIGHTS_MB)
    if hashlib.sha256(content).hexdigest() != card.weights_sha256:
        raise BaplError(f"The model's {WEIGHTS_FILE} is damaged or belongs to another model. Copy the folder again.")
    try:
        return _unpacked(safetensors.numpy.load(content))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise BaplError(f"The model's {WEIGHTS_FILE} cannot be read: {error}.") from error


def layout_digest(weights: Mapping[str, Array]) -> str:
    layout = sorted((name, values.shape) for name, values in weights.items())
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:16]


def _read(path: Path, limit_mb: int) -> bytes:
    if not path.is_file():
        raise BaplError(f"The model folder '{path.parent}' has no {path.name}.")
    if path.stat().st_size > limit_mb * 1e6:
        raise BaplError(f"The model's {path.name} is larger than the limit of {limit_mb} MB.")
    return path.read_bytes()


def _packed(weights: Mapping[str, Array], storage: Storage) -> Weights:
    """Only convolution kernels are narrowed: the rest is small, and variances need float32's range."""
    packed = {}
    for name, values in weights.items():
        if not np.isfinite(values).all():
            raise BaplError("The network's weights are not finite, so no model was written.")
        if values.ndim < 4:
            packed[name] = np.ascontiguousarray(values, np.float32)
        elif storage == "int8":
            scale = np.maximum(np.abs(values).max(axis=(1, 2, 3), keepdims=True), 1e-20) / 127
            packed[name] = np.ascontiguousarray(np.rint(values / scale), np.int8)
            packed[name + _SCALE] = np.ascontiguousarray(scale, np.float32)
        else:
            packed[name] = np.ascontiguousarray(values, storage)
    return packed


def _unpacked(packed: Weights) -> Weights:
    return {
        name: values * packed[name + _SCALE] if values.dtype == np.int8 else values.astype(np.float32, copy=False)
        for name, values in packed.items()
        if not name.endswith(_SCALE)
    }
