"""Small untrained models whose every layer matters to the result."""

from functools import cache

import numpy as np
import pytest

from bapl.network import ModelCard
from bapl.network.card import Preprocessing
from bapl.network.folder import write_model


@cache
def lively_weights(backbone):
    torch = pytest.importorskip("torch")
    from bapl.network.torch_runtime import Network

    torch.manual_seed(0)
    network = Network(backbone)
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.weight.uniform_(0.5, 1.0)
                layer.momentum = 1.0
            if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.Conv2d) and layer.bias is not None:
                layer.bias.normal_(0, 0.1)
        features = network.features(torch.rand(6, 1, 64, 64) * torch.rand(6, 1, 1, 1)).mean(dim=(2, 3))
        network.classifier.weight /= network.classifier(features).std(dim=0).mean() * 2
        network.classifier.bias -= network.classifier(features).mean(dim=0)
    return network.weights()


def a_card(backbone="densenet121", size=64, **changes):
    usual = {"name": "test", "origin": "Untrained.", "valid_ranges_mm": ((-85.0, 55.0),)}
    return ModelCard(backbone=backbone, preprocessing=Preprocessing(size), **usual | changes)


def write_untrained(folder, backbone="densenet121", size=64, **changes):
    write_model(folder, a_card(backbone, size, **changes), lively_weights(backbone))
    return folder


def some_slices(count=4):
    random = np.random.default_rng(0)
    blocks = random.random((count, 56, 56)) * np.linspace(0.3, 0.9, count)[:, None, None]
    return blocks.repeat(4, axis=1).repeat(4, axis=2).astype(np.float32)
