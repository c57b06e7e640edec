"""Rebuild the registration's segmenter, bapl/data/segmenter.npz, from simulated scans. Needs torch 2.9 or later.

Usage: python scripts/build_segmenter.py DATA WORK
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from bapl.progress import Progress
from bapl.registration.priors import with_the_rest
from bapl.registration.segment import BOX, SEGMENTER_FILE, log_priors, network_input, u_net
from bapl.registration.template import fine_template
from bapl.volume import Array
from bapl_train.simulation.fields import smooth_field
from bapl_train.training.hardware import fastest_precision, tuned_for_training
from bapl_train.training.loop import learning_rate_share
from segmenter_examples import examples

STEPS = 14_000
LEARNING_RATE = 3e-3
MAX_WARP_SPREAD_MM = 1.8
# Each kernel's shape. Those that go back are transposed convolutions, whose first axis is the input's.
KERNELS = {
    "to 4 mm": (16, 8, 3),
    "4 mm, down": (16, 16, 3),
    "to 8 mm": (32, 16, 3),
    "8 mm, down": (32, 32, 3),
    "to 16 mm": (48, 32, 3),
    "16 mm, down": (48, 48, 3),
    "16 mm, up": (48, 48, 3),
    "back to 8 mm": (48, 32, 2),
    "8 mm, up": (32, 32, 3),
    "back to 4 mm": (32, 16, 2),
    "4 mm, up": (16, 16, 3),
    "classes": (3, 16, 1),
}


class TorchLayers:
    """Kernels are held as matrices, which is what the Muon optimiser takes."""

    def __init__(self) -> None:
        self.matrices, self.biases = {}, {}
        for name, (rows, columns, side) in KERNELS.items():
            matrix = nn.init.kaiming_normal_(torch.empty(rows, columns * side**3))
            self.matrices[name] = nn.Parameter(matrix * (1 if name.startswith("to") else 0.3))
            self.biases[name] = nn.Parameter(torch.zeros(columns if name.startswith("back") else rows))

    def conv(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        return functional.conv3d(x, self._kernel(name), self.biases[name], stride, KERNELS[name][2] // 2)

    def enlarge(self, x: Tensor, name: str) -> Tensor:
        return functional.conv_transpose3d(x, self._kernel(name), self.biases[name], stride=2)

    def relu(self, *terms: Tensor) -> Tensor:
        return sum(terms[1:], terms[0]).relu()

    def save(self, path: Path) -> None:
        tensors = {f"{name}.weight": self._kernel(name) for name in KERNELS}
        tensors |= {f"{name}.bias": bias for name, bias in self.biases.items()}
        np.savez(path, allow_pickle=False, **{name: values.detach().half().numpy() for name, values in tensors.items()})

    def _kernel(self, name: str) -> Tensor:
        rows, columns, side = KERNELS[name]
        return self.matrices[name].view(rows, columns, side, side, side)


def varied(example: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """The network's input and the true classes of another brain: mirrored, bent, and with another contrast."""
    images = example.astype(np.float32)[:, :: random.choice([-1, 1])]
    shape = images.shape[1:]
    shifts = random.uniform(0, MAX_WARP_SPREAD_MM / 4) * np.stack([smooth_field(random, shape, 6) for _ in range(3)])
    scan, grey, white = sampled(images[[0, 2, 3]], np.indices(shape) + shifts)
    contrast, gain = np.exp(random.normal(0, 0.12)), 1 + 0.015 * smooth_field(random, shape, 4)
    inputs = network_input(scan.clip(0) ** contrast * gain, images[1].clip(0) ** contrast)
    return inputs, with_the_rest(np.stack([grey, white]))


def sampled(images: Array, indices: Array) -> Array:
    """Linear interpolation. torch takes the axes last to first, each from -1 to 1."""
    grid = np.moveaxis(indices, 0, -1) / np.subtract(images.shape[1:], 1) * 2 - 1
    batch, grids = torch.tensor(images[None]), torch.tensor(grid[None]).float().flip(-1)
    return functional.grid_sample(batch, grids, padding_mode="border", align_corners=True)[0].numpy()


def voxel_weights() -> Array:
    """The brain and its rim, and above all the cerebellum, where most of an SUVR's error is made."""
    template = fine_template()
    cerebellum = ndimage.binary_dilation(template.share("cerebellar") > 0.3)
    weights = ((template.depth_mm <= 8) * (1 + 3 * cerebellum))[BOX]
    return (weights / weights.sum()).astype(np.float32)


def train(paths: list[Path]) -> TorchLayers:
    torch.manual_seed(0)
    layers, random, precision = TorchLayers(), np.random.default_rng(0), fastest_precision("cpu")
    *hidden, last = layers.matrices.values()
    optimisers = (
        torch.optim.Muon(hidden, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([last, *layers.biases.values()], weight_decay=0),
    )
    priors, weights = torch.tensor(log_priors()[BOX]), torch.tensor(voxel_weights())
    running = 0.0
    with tuned_for_training(), Progress("Training", STEPS) as progress:
        for step in range(STEPS):
            inputs, truth = map(torch.tensor, varied(np.load(paths[random.integers(len(paths))]), random))
            with torch.autocast("cpu", precision, enabled=precision != torch.float32):
                logits = u_net(layers, inputs[None].contiguous(memory_format=torch.channels_last_3d))[0]
            loss = (functional.kl_div((priors + logits).log_softmax(0), truth, reduction="none") * weights).sum()
            loss.backward()
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * learning_rate_share(step, STEPS)
                optimiser.step()
                optimiser.zero_grad()
            running += (loss.item() - running) / min(step + 1, 200)
            progress.advance(note=f"loss {running:.4f}")
    return layers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds anatomy/")
    parser.add_argument("work", type=Path, help="for the simulated scans (450 MB)")
    arguments = parser.parse_args()
    train(examples(arguments.data, arguments.work)).save(SEGMENTER_FILE)


if __name__ == "__main__":
    main()
