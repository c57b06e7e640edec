"""A second task for simulated slices, whose plaque is known: to say where it lies."""

from torch import Tensor, nn
from torch.nn import functional

from bapl.slabs import SUVR_WINDOW

_PARTS_PER_SIDE = 4  # of a cell of the last feature map: 10 mm at the default size
_WEIGHT = 200.0


class PlaqueGuide(nn.Linear):
    """One grade for a slice says little of a small patch, and a map of it says much. It is no part of the model."""

    def __init__(self, width: int) -> None:
        super().__init__(width, _PARTS_PER_SIDE**2)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def loss(self, feature_maps: Tensor, plaque: Tensor) -> Tensor:
        """From (n, rows, columns, width) features, and (n, 1, size, size) plaque, cut and windowed as a scan."""
        estimate = functional.pixel_shuffle(self(feature_maps).permute(0, 3, 1, 2), _PARTS_PER_SIDE)
        truth = SUVR_WINDOW * functional.adaptive_avg_pool2d(plaque, (estimate.shape[2], estimate.shape[3]))
        return _WEIGHT * functional.mse_loss(estimate, truth)
