"""The backbones in torch, for CUDA and for training."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torchvision import models

from bapl.network.card import Backbone
from bapl.volume import Array

_SLICES_PER_RUN = 64


class Network(nn.Module):
    """A torchvision backbone on one channel, then global average pooling and one linear layer to the three grades."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.features, width = _backbone(backbone)
        first: Any = self.features[0]
        first.in_channels = 1
        first.weight = nn.Parameter(first.weight.detach().sum(dim=1, keepdim=True))
        self.classifier = nn.Linear(width, 3)

    def weights(self) -> dict[str, Array]:
        state = self.state_dict()
        return {name: values.cpu().numpy().copy() for name, values in state.items() if values.is_floating_point()}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})


class TorchRuntime:
    def __init__(self, backbone: Backbone, weights: Mapping[str, Array], device: str) -> None:
        network = Network(backbone)
        network.load_weights(weights)
        self._features = network.features.to(device).eval()
        self._device = device

    def feature_maps(self, images: Array) -> Array:
        parts = torch.tensor(images[:, None]).split(_SLICES_PER_RUN)
        # TensorFloat-32 keeps ten bits, too few to agree with the CPU within 0.001.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return np.concatenate([self._features(part.to(self._device)).cpu().numpy() for part in parts])


def _backbone(name: Backbone) -> tuple[nn.Sequential, int]:
    if name == "densenet121":
        features = models.densenet121().features
        features.add_module("relu5", nn.ReLU(inplace=True))
        return features, 1024
    if name == "resnet50":
        return nn.Sequential(OrderedDict(list(models.resnet50().named_children())[:-2])), 2048
    # Built without its fully connected layers, which take seconds and 500 MB to fill.
    features = models.vgg.make_layers(models.vgg.cfgs["E"])
    for layer in features:
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
    return features, 512
