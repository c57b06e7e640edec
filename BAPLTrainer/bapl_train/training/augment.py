"""Augments a whole batch on its device. The random numbers come from the host, so every device draws the same."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bapl.volume import Array
from bapl_train.training.settings import Settings

_MAX_SHIFT = 0.04  # of the slice's width: 6 mm
_MAX_TURN = np.radians(4)
_MAX_ZOOM = 0.05
_MAX_GAIN = 0.03  # about the error of an SUVR; more would change what the label should be


def augment(images: Tensor, targets: Tensor, settings: Settings, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Images of shape (n, channels, size, size), and their one-hot targets."""
    if settings.augmentation == "shift-flip":
        images = _moved(images, random, turn=0, zoom=0)
    if settings.augmentation == "jitter-mixup":
        gains = _beside(images, 1 + random.uniform(-_MAX_GAIN, _MAX_GAIN, (len(images), 1, 1, 1)))
        images = (_moved(images, random, turn=_MAX_TURN, zoom=_MAX_ZOOM) * gains).clamp_(max=1)
    if settings.augmentation.endswith("mixup"):
        shares = random.beta(settings.mixup_beta, settings.mixup_beta, len(images))
        images, targets = mix_up(images, targets, _beside(images, shares))
    return images, targets


def mix_up(images: Tensor, targets: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 5 and 6 on one-hot labels. A batch is in random order, so each sample's partner is its neighbour."""
    return images.roll(1, 0).lerp(images, shares.view(-1, 1, 1, 1)), targets.roll(1, 0).lerp(targets, shares[:, None])


def _moved(images: Tensor, random: np.random.Generator, *, turn: float, zoom: float) -> Tensor:
    count = len(images)
    angles, scales = random.uniform(-turn, turn, count), 1 + random.uniform(-zoom, zoom, count)
    flips = random.choice((-1, 1), count)
    across, down = random.uniform(-2 * _MAX_SHIFT, 2 * _MAX_SHIFT, (2, count))  # the grid runs from -1 to 1
    cos, sin = scales * np.cos(angles), scales * np.sin(angles)
    affines = np.array([[flips * cos, -sin, across], [flips * sin, cos, down]]).transpose(2, 0, 1)
    grid = functional.affine_grid(_beside(images, affines), list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _beside(images: Tensor, values: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(images.device, non_blocking=True)
