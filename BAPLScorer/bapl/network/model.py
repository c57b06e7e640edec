"""A model folder, ready to read slabs."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Final, NamedTuple, Protocol

import numpy as np

from bapl.errors import BaplError
from bapl.network.activation import fine_maps, within_head
from bapl.network.card import CARD_FILE, ModelCard
from bapl.network.devices import choose_device
from bapl.network.folder import LAYOUT_DIGESTS, Weights, layout_digest, read_card_text, read_weights
from bapl.network.inputs import shrink
from bapl.result import ModelSummary, NetworkRead
from bapl.slabs import SLICE_PIXELS, Slab, cut_slices, parse_slab
from bapl.volume import Array, Volume
from bapl.voting import deciding_slab, vote

BUNDLED_FOLDER = Path(__file__).parents[1] / "data" / "models"
DEFAULT_MODEL: Final = "densenet121"
_CONTRASTS = {1: (1, -0.5, -0.5), 2: (-1, 1, 0), 3: (-1, 0, 1)}


class Prediction(NamedTuple):
    probabilities: Array
    """Of grades 1 to 3, with shape (slices, 3)."""
    features: Array
    """The pooled output of the backbone, with shape (slices, width)."""


class _Runtime(Protocol):
    def feature_maps(self, images: Array) -> Array: ...


class _Loaded(NamedTuple):
    runtime: _Runtime
    class_weights: Array
    class_biases: Array


class Model:
    """Safe to share between threads. The weights are read at first use."""

    def __init__(self, folder: Path, card: ModelCard) -> None:
        self.folder = folder
        self.card = card
        self.summary = ModelSummary(card.name, card.version, card.backbone, card.origin, card.weights_sha256)
        self._loaded: dict[str, _Loaded] = {}
        self._loading = threading.Lock()

    def choose_slabs(self, choice: str | float | None = None) -> tuple[Slab, ...]:
        """The model's own slabs, or the one chosen if the model is valid there."""
        if choice is None:
            return self.card.default_slabs
        named = (slab for slab in self.card.default_slabs if slab.name == str(choice).strip().lower())
        slab = next(named, None) or parse_slab(choice)
        self._require_valid(slab)
        return (slab,)

    def read(self, suvr_image: Volume, slabs: Sequence[Slab], device: str = "auto") -> NetworkRead:
        for slab in slabs:
            self._require_valid(slab)
        slices = cut_slices(suvr_image, np.concatenate([slab.slice_positions for slab in slabs]), self.card.plane)
        per_slab = np.split(self.predict(slices, device).probabilities, len(slabs))
        votes = tuple(vote(slab, probabilities) for slab, probabilities in zip(slabs, per_slab, strict=True))
        deciding = deciding_slab(votes)
        return NetworkRead(deciding.grade, deciding.probabilities, votes, self.card.plane, choose_device(device))

    def predict(self, slices: Array, device: str = "auto") -> Prediction:
        """Classify (n, 224, 224) slices as `bapl.slabs.cut_slices` gives them."""
        runtime, class_weights, class_biases = self._load(device)
        features = runtime.feature_maps(self._images(slices)).mean(axis=(2, 3))
        logits = (features @ class_weights.T + class_biases).astype(float) / self.card.temperature
        if not np.isfinite(logits).all():
            raise BaplError(f"The model '{self.card.name}' gave values that are not numbers.")
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return Prediction(odds / odds.sum(axis=1, keepdims=True), features)

    def activation_maps(self, slices: Array, grade: int, device: str = "auto") -> Array:
        """Where the slices speak for `grade`, from 0 to 1 on one scale for all of them, with shape (n, 224, 224).

        Grades 2 and 3 are set against grade 1, and grade 1 against both. A slice costs eight passes of the network.
        """
        runtime, class_weights, _ = self._load(device)
        contrast = np.array(_CONTRASTS[grade], np.float32) @ class_weights

        def evidence_of(images: Array) -> Array:
            return np.einsum("c,nchw->nhw", contrast, runtime.feature_maps(images))

        maps = np.maximum(fine_maps(self._images(slices), evidence_of, self.card.backbone), 0) * within_head(slices)
        return maps / max(maps.max(), 1.0)  # evidence below one logit stays faint

    def warm_up(self, device: str = "auto") -> None:
        """Do now what the first read would otherwise wait for."""
        self._load(device)

    def weights(self) -> Weights:
        weights = read_weights(self.folder, self.card)
        if layout_digest(weights) != LAYOUT_DIGESTS[self.card.backbone]:
            raise BaplError(f"The model's weights are not a {self.card.backbone}'s: their names or shapes differ.")
        return weights

    def _require_valid(self, slab: Slab) -> None:
        if not self.card.covers(slab):
            half = slab.slice_positions[-1] - slab.position_mm
            centres = [(low + half, high - half) for low, high in self.card.valid_ranges_mm]
            valid = ", ".join(f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in centres)
            raise BaplError(
                f"The model '{self.card.name}' was not trained for a {slab.plane} slab at {slab.position_mm:g} mm. "
                f"It reads {self.card.plane} slabs centred at {valid} mm."
            )

    def _images(self, slices: Array) -> Array:
        if not len(slices) or np.shape(slices)[1:] != (SLICE_PIXELS, SLICE_PIXELS):
            raise ValueError(f"Slices must have the shape (n, {SLICE_PIXELS}, {SLICE_PIXELS}), not {np.shape(slices)}.")
        return shrink(slices, self.card.preprocessing.working_size)

    def _load(self, choice: str) -> _Loaded:
        with self._loading:
            if (device := choose_device(choice)) not in self._loaded:
                weights = self.weights()
                runtime = self._runtime(weights, device)
                self._loaded[device] = _Loaded(runtime, weights["classifier.weight"], weights["classifier.bias"])
            return self._loaded[device]

    def _runtime(self, weights: Weights, device: str) -> _Runtime:
        if device == "cuda":
            from bapl.network.torch_runtime import TorchRuntime

            return TorchRuntime(self.card.backbone, weights, device)
        from bapl.network.onnx_runtime import OnnxRuntime

        return OnnxRuntime(self.card.backbone, weights, self.card.preprocessing.working_size)


def bundled_models() -> list[str]:
    return sorted(card.parent.name for card in BUNDLED_FOLDER.glob(f"*/{CARD_FILE}"))


def load_model(name_or_path: str | Path | None = None) -> Model:
    """A bundled model by name, or a model folder. None is the bundled DenseNet121."""
    folder = _find(DEFAULT_MODEL if name_or_path is None else name_or_path)
    return _model(folder, read_card_text(folder))


@lru_cache(maxsize=3)
def _model(folder: Path, card_text: bytes) -> Model:
    """The card is part of the key, so a long-lived process notices that a folder was trained again."""
    return Model(folder, ModelCard.from_json(card_text))


def _find(name_or_path: str | Path) -> Path:
    if isinstance(name_or_path, str) and name_or_path.lower() in bundled_models():
        return BUNDLED_FOLDER / name_or_path.lower()
    path = Path(name_or_path).expanduser().resolve()
    if path.is_file() and (path.parent / CARD_FILE).is_file():
        return path.parent
    if not path.is_dir():
        choices = ", ".join([*bundled_models(), "or a folder written by `bapl train`"])
        raise BaplError(f"There is no model '{name_or_path}'. Give {choices}.")
    return path
