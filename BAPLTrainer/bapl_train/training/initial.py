"""Builds the torch network from a start."""

import pickle
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from bapl.errors import BaplError
from bapl.network.torch_runtime import Network
from bapl_train.training.starts import Start

# The grey level and spread that ImageNet networks expect to have been taken out of their input.
_IMAGENET_MEAN, _IMAGENET_SPREAD = 0.449, 0.226


def initial_network(start: Start, seed: int) -> tuple[Network, bool]:
    """The network, and whether its classifier is new."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(start.backbone)
    if start.model:
        network.load_weights(start.model.weights())
        return network, False
    if start.file is None:
        return network, True

    stored = {_own_name(name): values for name, values in _read(start.file).items()}
    wanted = {name: values for name, values in network.state_dict().items() if values.is_floating_point()}
    first = next(iter(wanted))
    if first in stored and stored[first].shape[1:2] == (3,):
        _to_grey(stored, first)
    unfit = {name for name, values in wanted.items() if name not in stored or stored[name].shape != values.shape}
    if missing := sorted(name for name in unfit if not name.startswith("classifier.")):
        raise BaplError(f"'{start.file.name}' does not hold a {start.backbone}: {missing[0]} is missing or misshapen.")
    network.load_state_dict({name: stored[name] for name in wanted.keys() - unfit}, strict=False)
    return network, bool(unfit)


def scale_features(network: Network, factor: float) -> None:
    """Multiply the pooled features by `factor`, through the last layers that set their size."""
    features: Any = network.features
    if hasattr(features, "layer4"):
        last = [features.layer4[0].downsample[1], *(block.bn3 for block in features.layer4)]
    else:
        last = [[layer for layer in features if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)][-1]]
    with torch.no_grad():
        for layer in last:
            layer.weight *= factor
            layer.bias *= factor


def _read(path: Path) -> dict[str, Tensor]:
    unreadable = BaplError(f"'{path.name}' is not a safetensors file or a torch state dict of plain tensors.")
    pickled = path.suffix.lower() in (".pt", ".pth", ".bin")
    if pickled and torch.__version__ < "2.6":  # before that, even weights_only could be made to run code
        raise BaplError(f"'{path.name}' can be read safely only by torch 2.6 or later. Give a .safetensors file.")
    try:
        stored = torch.load(path, "cpu", weights_only=True) if pickled else safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise unreadable from error
    if not isinstance(stored, dict) or not all(isinstance(values, Tensor) for values in stored.values()):
        raise unreadable
    return stored


def _own_name(name: str) -> str:
    name = re.sub(r"(denselayer\d+\.[a-z]+)\.(\d)", r"\1\2", name)  # torchvision's DenseNet file says "norm.1"
    return name if name.startswith(("features.", "classifier.")) else f"features.{name}"


def _to_grey(stored: dict[str, Tensor], first: str) -> None:
    """Make the first layer answer a grey slice from 0 to 1 as it answered the standardised colour picture."""
    stored[first] = stored[first].float().sum(dim=1, keepdim=True) / _IMAGENET_SPREAD
    offset = stored[first].sum(dim=(1, 2, 3)) * _IMAGENET_MEAN
    for name, sign in (("features.0.bias", -1), ("features.norm0.running_mean", 1), ("features.bn1.running_mean", 1)):
        if name in stored:
            stored[name] = stored[name] + sign * offset
