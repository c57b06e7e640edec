"""Slices per second of the trainer beside a plain float32 PyTorch loop, on the same network and batch.

The plain loop is given its batch ready-made. The trainer's time includes cutting slices from the disk, augmentation,
the centre loss and the centre update. The two take turns, and each figure is the median step.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bapl.atlas import GRID_AFFINE, GRID_SHAPE
from bapl.network.devices import choose_device
from bapl.network.torch_runtime import Network
from bapl.volume import Volume
from bapl_train.training.hardware import fastest_precision, tuned_for_training
from bapl_train.training.learner import Learner
from bapl_train.training.settings import BACKBONES, Settings
from bapl_train.training.slices import SliceSet

Step = Callable[[], Any]


def plain_step(settings: Settings, slices: SliceSet, device: str) -> Step:
    assert settings.backbone
    network = Network(settings.backbone).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-4)
    images = torch.from_numpy(slices.images(np.arange(len(slices)))[:, None]).to(device)
    labels = torch.arange(len(slices), device=device) % 3

    def step() -> None:
        logits = network.classifier(network.features(images).mean(dim=(2, 3)))
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def trainer_step(settings: Settings, slices: SliceSet, device: str) -> Step:
    assert settings.backbone
    learner = Learner(Network(settings.backbone), settings, device)
    numbers, random = np.arange(len(slices)), np.random.default_rng(0)
    return lambda: learner.step(slices.images(numbers), numbers % 3 + 1, 1e-4, random)


def timed(step: Step, count: int, device: str, clock: Callable[[], float]) -> list[float]:
    """The seconds of `count` steps, after two that warm up."""
    seconds = []
    for _ in range(count + 2):
        start = clock()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(clock() - start)
    return seconds[2:]


def compare(settings: Settings, slices: SliceSet, device: str, arguments: argparse.Namespace) -> None:
    adjusting = replace(settings, frozen_stages=2, fixed_norm=True)
    loops: dict[str, tuple[Step, Callable[[], AbstractContextManager[None]]]] = {
        "plain float32": (plain_step(settings, slices, device), nullcontext),
        "trainer, all layers": (trainer_step(settings, slices, device), tuned_for_training),
        "trainer, retraining defaults": (trainer_step(adjusting, slices, device), tuned_for_training),
    }
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    seconds: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(arguments.rounds):
        for name, (step, context) in loops.items():
            with context():
                seconds[name] += timed(step, arguments.steps, device, clock)
    rates = {name: len(slices) / statistics.median(times) for name, times in seconds.items()}
    for name, rate in rates.items():
        print(f"| {settings.backbone} | {name} | {rate:.1f} | {rate / rates['plain float32']:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbones", nargs="+", choices=BACKBONES, default=BACKBONES[:2])
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    print(f"{device}, {torch.get_num_threads()} threads, {fastest_precision(device)}, torch {torch.__version__}")
    print(f"Batches of {arguments.batch_size} at {arguments.size} pixels\n")
    print("| Backbone | Loop | Slices a second | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "suvr.npy")
        np.save(path, np.random.default_rng(0).uniform(0, 2, GRID_SHAPE).astype(np.float16))
        subjects = [
            (lambda: Volume(np.load(path, mmap_mode="r"), GRID_AFFINE), np.array([position]))
            for position in np.linspace(-80, 50, arguments.batch_size)
        ]
        for backbone in arguments.backbones:
            settings = Settings(backbone=backbone, start="random", working_size=arguments.size).resolved()
            compare(settings, SliceSet(subjects, "coronal", arguments.size), device, arguments)


if __name__ == "__main__":
    main()
