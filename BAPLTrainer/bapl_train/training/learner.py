"""A network with its optimiser and class centres: everything that a training step changes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bapl.network.torch_runtime import Network
from bapl.volume import Array
from bapl_train.training.augment import augment
from bapl_train.training.guide import PlaqueGuide
from bapl_train.training.hardware import fastest_precision
from bapl_train.training.initial import scale_features
from bapl_train.training.loss import joint_loss, updated_centres
from bapl_train.training.patient_fit import fit_to_patients
from bapl_train.training.settings import Settings
from bapl_train.training.stages import split_into_stages

_WEIGHT_DECAY = 0.01
_CLASSIFIER_PACE = 10.0
_FIRST_SPREAD = 3.0


class Learner:
    """`settings` must be resolved. Nothing here waits for the device within `step`."""

    def __init__(
        self,
        network: Network,
        settings: Settings,
        device: str,
        precision: torch.dtype | None = None,
        *,
        guided: bool = False,
    ) -> None:
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.precision = precision or fastest_precision(device)
        self.centres = torch.zeros(3, network.classifier.in_features, device=device)
        self._settings, self._device = settings, device
        self._stages = split_into_stages(network)
        self._stages[: settings.frozen_stages].requires_grad_(False)

        self._trained = {name: values for name, values in network.named_parameters() if values.requires_grad}
        self._guide = PlaqueGuide(network.classifier.in_features).to(device) if guided else None
        self._guide_parameters = dict(self._guide.named_parameters("guide")) if self._guide else {}
        self._trained |= self._guide_parameters
        backbone = [values for name, values in self._trained.items() if name.startswith("features.")]
        groups: list[dict[str, Any]] = [
            {"params": [values for values in backbone if values.ndim > 1], "pace": 1.0, "weight_decay": _WEIGHT_DECAY},
            {"params": [values for values in backbone if values.ndim == 1], "pace": 1.0},
            {"params": [*network.classifier.parameters(), *self._guide_parameters.values()], "pace": _CLASSIFIER_PACE},
        ]
        fused = device == "cuda" or torch.__version__ >= "2.4"
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=fused)
        self._scaler = torch.amp.GradScaler(device) if self.precision == torch.float16 else None

    def settle(self, images: Array, *, new_classifier: bool) -> None:
        """Before the first step, put the centres among the features of a batch.

        ImageNet's features lie so far apart that the centre loss would drown the cross-entropy and wipe them out.
        Under a new classifier they are first scaled, which loses nothing, until the two terms are of a size.
        """
        self._stages.train(not self._settings.fixed_norm)
        with torch.no_grad():
            features = self._pooled(images)
        spread = features.var(dim=0).sum().sqrt().item()
        if new_classifier and spread > _FIRST_SPREAD:
            scale_features(self.network, _FIRST_SPREAD / spread)
            features *= _FIRST_SPREAD / spread
        self.centres[:] = features.mean(dim=0)

    def step(
        self,
        images: Array,
        grades: Array,
        learning_rate: float,
        random: np.random.Generator,
        plaque: Array | None = None,
    ) -> Tensor:
        """Learn from (n, size, size) images, their grades and, if guided, their plaque. Returns the cross-entropy."""
        self._stages.train(not self._settings.fixed_norm)
        targets = torch.from_numpy(np.eye(3, dtype=np.float32)[grades - 1]).to(self._device, non_blocking=True)
        channels = torch.cat([self._on_device(part) for part in (images, plaque) if part is not None], dim=1)
        batch, targets = augment(channels, targets, self._settings, random)
        maps = self._feature_maps(batch[:, :1])
        features = maps.mean(dim=(1, 2))
        logits = self.network.classifier(features)
        loss = joint_loss(logits, features, targets, self.centres, self._settings.centre_weight)
        if self._guide:
            loss = loss + self._guide.loss(maps, batch[:, 1:])

        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate * group["pace"]
        if self._scaler:
            self._scaler.scale(loss).backward()
            self._scaler.step(self._optimiser)
            self._scaler.update()
        else:
            loss.backward()
            self._optimiser.step()
        self._optimiser.zero_grad()
        self.centres = updated_centres(self.centres, features, targets, self._settings.centre_rate)
        return functional.cross_entropy(logits.detach(), targets)

    @torch.no_grad()
    def classify(self, images: Array) -> Array:
        """Logits of shape (n, 3)."""
        self._stages.eval()
        return self.network.classifier(self._pooled(images)).cpu().numpy()

    @torch.no_grad()
    def pool(self, images: Array) -> Array:
        """The features that the classifier sees, of shape (n, width)."""
        self._stages.eval()
        return self._pooled(images).cpu().numpy()

    def fit_classifier(self, slab_features: Array, grades: Array) -> None:
        parts = {name: values.cpu().numpy() for name, values in self.network.classifier.state_dict().items()}
        fitted = fit_to_patients(parts["weight"], parts["bias"], slab_features, grades)
        self.network.classifier.load_state_dict(dict(zip(parts, map(torch.tensor, fitted), strict=True)))

    def state(self) -> dict[str, Array]:
        """The network's weights under their own names, so that a checkpoint can also serve as a start."""
        tensors = {"centres": self.centres} | {name: values.detach() for name, values in self._guide_parameters.items()}
        for name, parameter in self._trained.items():
            tensors |= {f"optimiser/{name}/{part}": values for part, values in self._optimiser.state[parameter].items()}
        state = self.network.weights() | {name: values.cpu().numpy() for name, values in tensors.items()}
        return state | ({"loss_scale": np.array([self._scaler.get_scale()])} if self._scaler else {})

    def restore(self, state: dict[str, Array]) -> None:
        self.network.load_weights({name: state[name] for name in self.network.weights()})
        self.centres = torch.tensor(state["centres"], device=self._device)
        for name, parameter in self._guide_parameters.items():
            parameter.data.copy_(torch.tensor(state[name]))
        for name, parameter in self._trained.items():
            if (steps := state.get(f"optimiser/{name}/step")) is not None:
                # The fused optimiser walks raw memory, so each moment needs its parameter's own layout.
                self._optimiser.state[parameter] = {
                    part: torch.empty_like(parameter).copy_(torch.tensor(state[f"optimiser/{name}/{part}"]))
                    for part in ("exp_avg", "exp_avg_sq")
                } | {"step": torch.tensor(steps.item(), device=self._device)}
        if self._scaler and "loss_scale" in state:
            self._scaler = torch.amp.GradScaler(self._device, init_scale=state["loss_scale"].item())

    def _on_device(self, images: Array) -> Tensor:
        batch = torch.from_numpy(images[:, None])
        return batch.pin_memory().to(self._device, non_blocking=True) if self._device == "cuda" else batch

    def _pooled(self, images: Array) -> Tensor:
        return self._feature_maps(self._on_device(images)).mean(dim=(1, 2))

    def _feature_maps(self, batch: Tensor) -> Tensor:
        """In float32: the losses and the centres are not left to 16 bits."""
        with torch.autocast(self._device, self.precision, enabled=self.precision != torch.float32):
            maps = self._stages(batch.to(memory_format=torch.channels_last))
        return maps.permute(0, 2, 3, 1).float()  # so that the gradient is channels-last too
