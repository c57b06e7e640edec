"""The three backbones as ONNX graphs. They mirror torchvision's, which the tests hold them to."""

from collections.abc import Mapping

import numpy as np

from bapl.network.card import Backbone
from bapl.onnx_graph import INPUT, Graph
from bapl.volume import Array

_NORM_EPSILON = 1e-5


def build_graph(backbone: Backbone, weights: Mapping[str, Array]) -> tuple[Graph, str]:
    """The graph, and the name of its last feature map."""
    layers = _Layers(weights)
    build = {"densenet121": _densenet121, "resnet50": _resnet50, "vgg19": _vgg19}[backbone]
    return layers.graph, build(layers)


class _Layers:
    """Folds batch normalisation here, which is quicker than leaving it to ONNX Runtime's optimiser."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.graph = Graph()
        self._weights = weights

    def conv(self, x: str, name: str, *, norm: str | None = None, stride: int = 1) -> str:
        kernel = self._weights[f"features.{name}.weight"]
        bias = self._weights.get(f"features.{name}.bias")
        if norm:
            scale, bias = self._scale_and_shift(norm)
            kernel = kernel * scale[:, None, None, None]
        constants = (kernel,) if bias is None else (kernel, bias)
        return self.graph.add("Conv", x, *constants, pads=[kernel.shape[-1] // 2] * 4, strides=[stride] * 2)

    def norm(self, x: str, name: str) -> str:
        """As a convolution of each channel alone, which ONNX Runtime fuses with the ReLU that follows."""
        scale, shift = self._scale_and_shift(name)
        return self.graph.add("Conv", x, scale[:, None, None, None], shift, group=len(scale))

    def relu(self, x: str) -> str:
        return self.graph.add("Relu", x)

    def halve(self, x: str, operator: str, side: int) -> str:
        return self.graph.add(operator, x, kernel_shape=[side] * 2, strides=[2, 2], pads=[(side - 1) // 2] * 4)

    def _scale_and_shift(self, name: str) -> tuple[Array, Array]:
        gain, bias, mean, variance = (
            self._weights[f"features.{name}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + _NORM_EPSILON)
        return scale, bias - mean * scale


def _densenet121(layers: _Layers) -> str:
    x = layers.halve(layers.relu(layers.conv(INPUT, "conv0", norm="norm0", stride=2)), "MaxPool", 3)
    for block, depth in enumerate((6, 12, 24, 16), start=1):
        for index in range(1, depth + 1):
            name = f"denseblock{block}.denselayer{index}"
            new = layers.relu(layers.norm(x, f"{name}.norm1"))
            new = layers.relu(layers.conv(new, f"{name}.conv1", norm=f"{name}.norm2"))
            x = layers.graph.add("Concat", x, layers.conv(new, f"{name}.conv2"), axis=1)
        if block < 4:
            # Averaging commutes with a 1 x 1 convolution, and doing it first leaves a quarter of the work.
            x = layers.halve(layers.relu(layers.norm(x, f"transition{block}.norm")), "AveragePool", 2)
            x = layers.conv(x, f"transition{block}.conv")
    return layers.relu(layers.norm(x, "norm5"))


def _resnet50(layers: _Layers) -> str:
    x = layers.halve(layers.relu(layers.conv(INPUT, "conv1", norm="bn1", stride=2)), "MaxPool", 3)
    for stage, depth in enumerate((3, 4, 6, 3), start=1):
        for index in range(depth):
            name = f"layer{stage}.{index}"
            stride = 2 if stage > 1 and index == 0 else 1
            change = layers.relu(layers.conv(x, f"{name}.conv1", norm=f"{name}.bn1"))
            change = layers.relu(layers.conv(change, f"{name}.conv2", norm=f"{name}.bn2", stride=stride))
            change = layers.conv(change, f"{name}.conv3", norm=f"{name}.bn3")
            if index == 0:
                x = layers.conv(x, f"{name}.downsample.0", norm=f"{name}.downsample.1", stride=stride)
            x = layers.relu(layers.graph.add("Add", change, x))
    return x


def _vgg19(layers: _Layers) -> str:
    x, index = INPUT, 0
    for depth in (2, 2, 4, 4, 4):
        for _ in range(depth):
            x = layers.relu(layers.conv(x, str(index)))
            index += 2
        x = layers.halve(x, "MaxPool", 2)
        index += 1
    return x
