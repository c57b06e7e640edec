"""Runs a backbone on the CPU."""

from collections.abc import Mapping

import numpy as np

from bapl.network.card import Backbone
from bapl.network.onnx_backbones import build_graph
from bapl.onnx_session import Session
from bapl.threads import in_threads
from bapl.volume import Array

_SLICES_PER_RUN = 2


class OnnxRuntime:
    """Threads take whole slices rather than parts of a layer, so their number changes no bit."""

    def __init__(self, backbone: Backbone, weights: Mapping[str, Array], size: int) -> None:
        self._session = Session(*build_graph(backbone, weights), (1, size, size))

    def feature_maps(self, images: Array) -> Array:
        parts = [images[start : start + _SLICES_PER_RUN, None] for start in range(0, len(images), _SLICES_PER_RUN)]
        return np.concatenate(in_threads(self._session.run, parts))
