"""Refits a network's last layer to the grades of whole patients.

Slices are learnt one by one, but a scan takes its highest slab, and every site's readers draw their own borders between
the grades. A few dozen patients are enough to move those borders, if nothing else has to be learnt from them.
"""

import torch
from torch import Tensor
from torch.nn import functional

from bapl.volume import Array
from bapl_train.training.slices import balancing_weights

_WEIGHT_PENALTY, _BIAS_PENALTY = 0.07, 0.03
_SHARPNESS = 1.5  # a slab's mean over its slices is surer than one slice


def fit_to_patients(weight: Array, bias: Array, slab_features: Array, grades: Array) -> tuple[Array, Array]:
    """The classifier's new weight and bias. `slab_features` are (patients, slabs, width) means over slices."""
    if len(set(grades)) < len(bias):  # nothing would hold the borders of the missing grade
        return weight, bias
    features = torch.tensor(slab_features, dtype=torch.float64)
    centre = features.mean(dim=(0, 1))
    spread = (features - centre).square().sum(dim=2).mean().sqrt().clamp(min=1e-6)
    standardised = (features - centre) / spread
    logits = features @ torch.tensor(weight).double().T + torch.tensor(bias)
    counts = torch.tensor(len(grades) * balancing_weights(grades))
    turn, shift = (torch.zeros(part.shape, dtype=torch.float64, requires_grad=True) for part in (weight, bias))
    optimiser = torch.optim.LBFGS([turn, shift], max_iter=100, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        surprise = _surprise(logits + standardised @ turn.T + shift, torch.tensor(grades))
        total = counts @ surprise + _WEIGHT_PENALTY * turn.square().sum() + _BIAS_PENALTY * shift.square().sum()
        total.backward()
        return total

    optimiser.step(cost)
    with torch.no_grad():
        return weight + (turn / spread).float().numpy(), bias + (shift - turn @ centre / spread).float().numpy()


def _surprise(logits: Tensor, grades: Tensor) -> Tensor:
    """For each patient, over both borders. A scan lies above a border if any of its slabs does."""
    total = torch.zeros(len(grades))
    for border in (1, 2):
        margin = (logits[..., border:].logsumexp(-1) - logits[..., :border].logsumexp(-1)).amax(dim=1)
        total = total - functional.logsigmoid(_SHARPNESS * torch.where(grades > border, margin, -margin))
    return total
