import copy

import numpy as np
import pytest

from support.networks import lively_weights

pytest.importorskip("torch")

import torch

from bapl.network.torch_runtime import Network
from bapl_train.training import Settings
from bapl_train.training.initial import scale_features
from bapl_train.training.learner import Learner
from bapl_train.training.stages import _IntegerReLU, split_into_stages

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
GRADES = np.array([1, 2, 3, 1, 2, 3])
IMAGES = np.float32(np.random.default_rng(0).random((6, 32, 32)) * GRADES[:, None, None] / 3)


def lively(backbone):
    network = Network(backbone)
    network.load_weights(lively_weights(backbone))
    return network


def a_learner(network, device="cpu", precision=torch.float32, **changes):
    usual = {"start": "random", "augmentation": "none"}
    return Learner(network, Settings(**usual | changes).resolved(), device, precision)


def test_the_rewired_densenet_has_the_outputs_gradients_and_statistics_of_torchvisions():
    plain = lively("densenet121").double()
    rewired = copy.deepcopy(plain)
    images = torch.rand(3, 1, 64, 64, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    outputs = [plain.features(images), split_into_stages(rewired)(images)]
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*outputs)
    for ours, theirs in zip(rewired.features.parameters(), plain.features.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-6, atol=1e-6)
    for name, values in plain.weights().items():
        np.testing.assert_allclose(rewired.state_dict()[name], values, atol=1e-9)


@pytest.mark.parametrize("backbone", ["densenet121", "resnet50", "vgg19"])
def test_five_stages_make_the_whole_backbone_and_its_features_can_be_scaled(backbone):
    network, images = lively(backbone), torch.from_numpy(IMAGES[:, None])
    with torch.no_grad():
        expected = network.features(images) / 4
        scale_features(network, 0.25)
        stages = split_into_stages(network)
        torch.testing.assert_close(stages(images), expected, atol=0.02, rtol=0.02)
    assert len(stages) == 5


def test_the_integer_relu_is_relu():
    values = torch.tensor([-3, -1e-30, -0.0, 0, 1e-30, 2.5], dtype=torch.bfloat16, requires_grad=True)
    gradient = torch.tensor([1, -2, 3, -4, 5, -6], dtype=torch.bfloat16)
    ours, theirs = _IntegerReLU.apply(values.clone()), values.relu()
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(output, values, gradient)[0] for output in (ours, theirs)))


@pytest.mark.parametrize(
    ("backbone", "device", "precision"),
    [
        ("densenet121", "cpu", None),
        ("resnet50", "cpu", None),
        ("vgg19", "cpu", None),
        *(pytest.param("densenet121", "cuda", kind, marks=needs_cuda) for kind in (None, torch.float16)),
    ],
)
def test_steps_lower_the_loss(backbone, device, precision):
    torch.manual_seed(0)
    learner = a_learner(Network(backbone), device, precision, backbone=backbone)
    learner.settle(IMAGES, new_classifier=True)
    losses = [learner.step(IMAGES, GRADES, 5e-5, np.random.default_rng(0)).item() for _ in range(12)]
    assert losses[-1] < losses[0] - 0.05
    assert learner.centres[0].ne(learner.centres[2]).any()


def test_the_centre_loss_draws_the_features_of_a_grade_together():
    spreads = []
    for weight in (0, 0.1):
        learner = a_learner(lively("densenet121"), centre_weight=weight, frozen_stages=4, fixed_norm=True)
        learner.settle(IMAGES, new_classifier=False)
        for _ in range(8):
            learner.step(IMAGES, GRADES, 3e-4, np.random.default_rng(0))
        features = learner.network.features(torch.from_numpy(IMAGES[:, None]))
        spreads.append((features[:3] - features[3:]).square().sum().item())
    assert spreads[1] < 0.8 * spreads[0]


def test_frozen_stages_and_fixed_statistics_do_not_change():
    learner = a_learner(lively("densenet121"), frozen_stages=2, fixed_norm=True)
    learner.step(IMAGES, GRADES, 1e-3, np.random.default_rng(0))
    before = lively_weights("densenet121")
    changed = {name for name, values in learner.network.weights().items() if not np.array_equal(values, before[name])}
    kept = ("running_", "conv0", "norm0", "denseblock1", "transition1")
    assert changed == {name for name in before if not any(part in name for part in kept)}


def test_float16_scales_the_loss_and_a_checkpoint_keeps_the_scale():
    """The path of older GPUs, run on the CPU."""
    first, second = (a_learner(lively("vgg19"), precision=torch.float16, frozen_stages=5) for _ in range(2))
    first.step(IMAGES[:2], GRADES[:2], 1e-3, np.random.default_rng(0))
    assert not np.array_equal(first.network.weights()["classifier.bias"], lively_weights("vgg19")["classifier.bias"])
    second.restore(first.state() | {"loss_scale": np.array([512.0])})
    assert second.state()["loss_scale"] == 512
