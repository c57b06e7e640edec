"""Estimates grey and white matter from a roughly registered PET, with a small network trained on simulated scans."""

from functools import cache
from typing import Any, Protocol

import numpy as np

from bapl.atlas import ATLAS_FILE
from bapl.onnx_graph import INPUT, Graph
from bapl.onnx_session import Session
from bapl.registration.fit import Fit
from bapl.registration.priors import LEAST_SHARE, load_priors, with_the_rest
from bapl.registration.template import FINE_STEP, fine_template
from bapl.volume import Array

SEGMENTER_FILE = ATLAS_FILE.with_name("segmenter.npz")
BOX = np.s_[..., 3:43, 3:51, 0:40]
"""The part of the template's grid that holds the brain. Its sides can be halved twice."""


class Layers(Protocol):
    """The few operations of the network, for ONNX Runtime here and for torch in scripts/build_segmenter.py."""

    def conv(self, x: Any, name: str, stride: int = 1) -> Any: ...

    def enlarge(self, x: Any, name: str) -> Any: ...

    def relu(self, *terms: Any) -> Any:
        """Of the sum of the terms."""


def u_net(layers: Layers, x: Any) -> Any:
    """From `network_input` to what the scan adds to the log priors of the three classes."""

    def refined(x: Any, name: str) -> Any:
        return layers.relu(x, layers.conv(x, name))

    fine = refined(layers.relu(layers.conv(x, "to 4 mm")), "4 mm, down")
    middle = refined(layers.relu(layers.conv(fine, "to 8 mm", stride=2)), "8 mm, down")
    coarse = refined(refined(layers.relu(layers.conv(middle, "to 16 mm", stride=2)), "16 mm, down"), "16 mm, up")
    middle = refined(layers.relu(middle, layers.enlarge(coarse, "back to 8 mm")), "8 mm, up")
    fine = refined(layers.relu(fine, layers.enlarge(middle, "back to 4 mm")), "4 mm, up")
    return layers.conv(fine, "classes")


def segment(fit: Fit) -> Array:
    """The shares of grey matter, white matter and the rest at the template's points, where `fit` put them."""
    logits = log_priors().copy()
    logits[BOX] += segmenter().run(network_input(*relative_images(fit))[None])[0]
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


def relative_images(fit: Fit) -> Array:
    """The scan (NaN where it was not seen) and the fitted mix within the box, over the brain's mean."""
    mean = np.nanmean(fit.values[fit.template.depth_mm == 0])
    return np.stack([fit.values, fit.expected.data])[BOX] / mean


def network_input(scan: Array, mix: Array) -> Array:
    """Eight channels, each with a spread near 1."""
    seen = np.isfinite(scan)
    images = np.where(seen, [2 * (scan - 0.8), 2 * (mix - 0.8), 8 * (scan - mix)], 0)
    return np.concatenate([images, ~seen[None], _landmarks()], dtype=np.float32)


@cache
def log_priors() -> Array:
    return np.log(with_the_rest(load_priors()[:, ::FINE_STEP, ::FINE_STEP, ::FINE_STEP]) + 2 * LEAST_SHARE)


@cache
def _landmarks() -> Array:
    template = fine_template()
    grey, white, _ = np.exp(log_priors())
    return 2 * np.stack([grey, white, template.share("cerebellar"), template.points[..., 2] / 140])[BOX] - 0.5


@cache
def segmenter() -> Session:
    layers = _OnnxLayers()
    return Session(layers.graph, u_net(layers, INPUT), (8, *_landmarks().shape[1:]), threads=2)


class _OnnxLayers:
    def __init__(self) -> None:
        self.graph = Graph()
        with np.load(SEGMENTER_FILE) as stored:
            self._weights = dict(stored)

    def conv(self, x: str, name: str, stride: int = 1) -> str:
        kernel, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.graph.add("Conv", x, kernel, bias, pads=[kernel.shape[-1] // 2] * 6, strides=[stride] * 3)

    def enlarge(self, x: str, name: str) -> str:
        kernel, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.graph.add("ConvTranspose", x, kernel, bias, strides=[2] * 3)

    def relu(self, *terms: str) -> str:
        return self.graph.add("Relu", self.graph.add("Add", *terms) if len(terms) > 1 else terms[0])
