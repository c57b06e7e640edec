"""The training loop. A step follows from the seed and its own number, so a resumed run ends as an unbroken one."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from scipy.optimize import minimize_scalar

from bapl.errors import BaplError
from bapl.network.devices import choose_device
from bapl.network.folder import Weights
from bapl.progress import Progress
from bapl.volume import Array
from bapl_train.evaluation import Epoch
from bapl_train.training.checkpoint import Position, load_checkpoint, save_checkpoint
from bapl_train.training.hardware import tuned_for_training
from bapl_train.training.initial import initial_network
from bapl_train.training.learner import Learner
from bapl_train.training.settings import Settings
from bapl_train.training.slices import balancing_weights
from bapl_train.training.starts import find_start
from bapl_train.training.supervision import Lesson, Supervision

SECONDS_BETWEEN_CHECKPOINTS = 30.0
_WARM_UP_SHARE = 0.05
_MIN_WARM_UP_STEPS = 5
_TEMPERATURE_PRIOR = 0.25
"""The spread of log temperature before seeing data. A few patients, all graded right, would otherwise drive it to 0."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The weights of the epoch with the lowest validation loss."""

    weights: Weights
    temperature: float
    chosen: Epoch
    history: tuple[Epoch, ...]


def fit(
    supervision: Supervision,
    settings: Settings,
    folder: Path,
    steps_per_epoch: int,
    progress: Callable[[int, int], Progress] = lambda total, done: Progress("Training", total, done),
) -> Fit:
    """Train, or go on from this run's checkpoint in `folder`. Checkpoints of other runs are left alone."""
    with tuned_for_training():
        run = _Run(supervision, settings.resolved(), folder, steps_per_epoch)
        with progress(run.total, run.position.step) as shown:
            saved_at = time.monotonic()
            while run.position.step < run.total:
                run.advance()
                if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS or run.position.step == run.total:
                    run.save()
                    saved_at = time.monotonic()
                shown.advance(note=_note(run.position.history))
    return run.outcome()


def learning_rate_share(step: int, total: int) -> float:
    """A linear warm-up, then half a cosine."""
    warm_up = max(_MIN_WARM_UP_STEPS, round(total * _WARM_UP_SHARE))
    return min((step + 1) / warm_up, 1) * (1 + math.cos(math.pi * step / total)) / 2


def fit_temperature(supervision: Supervision, logits: Array) -> float:
    def cost(log_temperature: float) -> float:
        probabilities = supervision.validation_probabilities(logits / math.exp(log_temperature))
        surprise = _surprise(probabilities, supervision.validation_grades).sum()
        return surprise + (log_temperature / _TEMPERATURE_PRIOR) ** 2 / 2

    return round(math.exp(minimize_scalar(cost, bounds=(-2, 2), method="bounded").x), 3)


class _Run:
    def __init__(self, supervision: Supervision, settings: Settings, folder: Path, steps_per_epoch: int) -> None:
        assert settings.epochs
        assert settings.learning_rate
        self.total, self._peak_rate = settings.epochs * steps_per_epoch, settings.learning_rate
        self._supervision, self._settings, self._steps = supervision, settings, steps_per_epoch
        start = find_start(settings.start, settings.backbone)
        network, new_classifier = initial_network(start, settings.seed)
        self._informed_start = start.reads(settings.slabs)

        # A run may move to another device, and its start to another path.
        described = repr((replace(settings, device="", start=None), steps_per_epoch, supervision.digest))
        digest = hashlib.sha256(described.encode() + safetensors.numpy.save(network.weights())).hexdigest()
        self._checkpoint = folder / f"checkpoint-{digest[:16]}.safetensors"

        self.position = Position()
        self._learner = Learner(network, settings, choose_device(settings.device), guided=bool(supervision.plaque))
        self._lesson = supervision.lesson(None)
        self._losses: list[torch.Tensor] = []
        self._best: Weights = {}
        self._best_logits = np.zeros(0)
        if self._checkpoint.exists():
            self._resume()
        else:
            self._learner.settle(supervision.training.images(self._draw()[0]), new_classifier=new_classifier)
            # Only a start that already reads these slabs: a run from ImageNet stays the paper's method.
            if self._informed_start and (patients := supervision.patients(self._learner.pool)):
                self._learner.fit_classifier(*patients)

    def advance(self) -> None:
        step = self.position.step
        if step % self._steps == 0 and (step > 0 or self._informed_start):
            self._lesson = self._supervision.lesson(self._learner.classify)
        numbers, random = self._draw()
        images, grades = self._supervision.training.images(numbers), self._lesson.grades[numbers]
        plaque = self._supervision.plaque.images(numbers) if self._supervision.plaque else None
        rate = self._peak_rate * learning_rate_share(step, self.total)
        self._losses.append(self._learner.step(images, grades, rate, random, plaque))
        self.position.step += 1
        if self.position.step % self._steps == 0:
            self._validate()

    def save(self) -> None:
        groups = {"best": self._best, "validation": {"logits": self._best_logits}}
        if self.position.step < self.total:
            losses = np.array([loss.item() for loss in self._losses], np.float32)
            groups |= {"": self._learner.state(), "epoch": {**self._lesson._asdict(), "losses": losses}}
        save_checkpoint(self._checkpoint, self.position, groups)

    def outcome(self) -> Fit:
        temperature = fit_temperature(self._supervision, self._best_logits)
        return Fit(self._best, temperature, self._chosen(), tuple(self.position.history))

    def _resume(self) -> None:
        self.position, groups = load_checkpoint(self._checkpoint)
        self._best, self._best_logits = groups.get("best", {}), groups["validation"]["logits"]
        if self.position.step < self.total:
            self._learner.restore(groups[""])
            self._losses = list(torch.tensor(groups["epoch"].pop("losses")))
            self._lesson = Lesson(**groups["epoch"])

    def _draw(self) -> tuple[Array, np.random.Generator]:
        random = np.random.default_rng([self._settings.seed, self.position.step])
        return random.choice(len(self._lesson.grades), self._settings.batch_size, p=self._lesson.chances), random

    def _validate(self) -> None:
        logits = self._supervision.validation.outputs(self._learner.classify)
        train_loss = float(np.mean([loss.item() for loss in self._losses]))
        if not (math.isfinite(train_loss) and np.isfinite(logits).all()):
            raise BaplError("Training diverged: the loss is no longer a number. Lower the learning rate.")
        probabilities, grades = self._supervision.validation_probabilities(logits), self._supervision.validation_grades
        loss = float(_surprise(probabilities, grades) @ balancing_weights(grades))
        accuracy = float(np.mean(probabilities.argmax(axis=1) + 1 == grades))
        self.position.history.append(Epoch(len(self.position.history) + 1, train_loss, loss, accuracy))
        self._losses = []
        if self._chosen() is self.position.history[-1]:
            self._best, self._best_logits = self._learner.network.weights(), logits

    def _chosen(self) -> Epoch:
        return min(self.position.history, key=lambda epoch: epoch.validation_loss)


def _surprise(probabilities: Array, grades: Array) -> Array:
    return -np.log(np.maximum(probabilities[np.arange(len(grades)), grades - 1].astype(float), 1e-6))


def _note(history: list[Epoch]) -> str:
    if not history:
        return ""
    last = history[-1]
    return f"epoch {last.epoch} validated at loss {last.validation_loss:.3f}, accuracy {last.validation_accuracy:.1%}"
