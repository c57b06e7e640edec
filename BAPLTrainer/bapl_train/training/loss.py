"""The paper's joint loss, equations 1 to 4, for labels that are one-hot or mixed."""

import torch
from torch import Tensor
from torch.nn import functional

REFERENCE_BATCH = 32
"""Equation 1 is a mean and equation 2 a sum, so lambda has a meaning only at a stated batch size."""


def intra_loss(features: Tensor, targets: Tensor, centres: Tensor) -> Tensor:
    """Equation 2. A mixed sample is drawn to the centres of both its grades, by their shares."""
    distances = (features[:, None] - centres).square().sum(dim=2)
    return (targets * distances).sum() / 2


def joint_loss(logits: Tensor, features: Tensor, targets: Tensor, centres: Tensor, weight: float) -> Tensor:
    """Equation 4, with the balance that `weight` gives at the reference batch size."""
    intra = intra_loss(features, targets, centres) * REFERENCE_BATCH / len(features)
    return functional.cross_entropy(logits, targets) + weight * intra


@torch.no_grad()
def updated_centres(centres: Tensor, features: Tensor, targets: Tensor, rate: float) -> Tensor:
    """Equation 3, which is no plain gradient and so stays outside the optimiser."""
    counts = targets.sum(dim=0)[:, None]
    return centres - rate * (counts * centres - targets.T @ features) / (1 + counts)
