"""The expected values are worked out from the paper's equations 1 to 6."""

from math import log

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from bapl_train.training import Settings
from bapl_train.training.augment import augment, mix_up
from bapl_train.training.loss import intra_loss, joint_loss, updated_centres

FEATURES = torch.tensor([[1.0, 2.0], [3.0, 0.0], [0.0, 4.0], [2.0, 2.0]])
CENTRES = torch.tensor([[1.0, 0.0], [5.0, 5.0], [0.0, 1.0]])
TARGETS = torch.eye(3)[[0, 0, 2, 2]]
LOGITS = torch.tensor([[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.1, 0.1, 0.8], [0.25, 0.25, 0.5]]).log()
INTER = -(log(0.5) + log(0.25) + log(0.8) + log(0.5)) / 4
INTRA = (4 + 4 + 9 + 5) / 2


def test_with_lambda_0_the_loss_is_equation_1():
    assert joint_loss(LOGITS, FEATURES, TARGETS, CENTRES, 0).item() == pytest.approx(INTER)


def test_the_intra_loss_is_equation_2():
    assert intra_loss(FEATURES, TARGETS, CENTRES).item() == pytest.approx(INTRA)


def test_centres_move_by_equation_3_and_an_absent_grade_stays():
    # Grade 1: ((1, 0) - (1, 2) + (1, 0) - (3, 0)) / 3 = (-2/3, -2/3). Grade 3: ((0, -3) + (-2, -1)) / 3.
    expected = [[1 + 1 / 3, 1 / 3], [5, 5], [1 / 3, 1 + 2 / 3]]
    np.testing.assert_allclose(updated_centres(CENTRES, FEATURES, TARGETS, 0.5), expected, rtol=1e-6)


@pytest.mark.parametrize("copies", [8, 1, 16])
def test_equation_4_holds_at_a_batch_of_32_and_keeps_its_balance_at_others(copies):
    logits, features, targets = (part.repeat(copies, 1) for part in (LOGITS, FEATURES, TARGETS))
    assert joint_loss(logits, features, targets, CENTRES, 0.0025).item() == pytest.approx(INTER + 0.0025 * 8 * INTRA)


def test_a_mixed_sample_belongs_to_both_centres_by_its_shares():
    features, targets = torch.tensor([[1.0, 2.0]], requires_grad=True), torch.tensor([[0.75, 0, 0.25]])
    loss = intra_loss(features, targets, CENTRES)
    loss.backward()
    assert loss.item() == pytest.approx((0.75 * 4 + 0.25 * 2) / 2)
    assert features.grad[0].tolist() == pytest.approx([0.25, 0.75 * 2 + 0.25])
    expected = [[1, 0.5 * 0.75 * 2 / 1.75], [5, 5], [0.5 * 0.25 / 1.25, 1 + 0.5 * 0.25 / 1.25]]
    np.testing.assert_allclose(updated_centres(CENTRES, features, targets, 0.5), expected, rtol=1e-6)


def test_mixing_grades_1_and_3_makes_no_grade_2():
    images = torch.tensor([0.2, 1.0]).view(2, 1, 1, 1)
    mixed, targets = mix_up(images, torch.eye(3)[[0, 2]], torch.tensor([0.75, 0.5]))
    assert mixed.flatten().tolist() == pytest.approx([0.4, 0.6])
    assert targets.tolist() == [[0.75, 0, 0.25], [0.5, 0, 0.5]]


def augmented(kind, images):
    targets = torch.eye(3)[torch.arange(len(images)) % 3]
    return targets, *augment(images, targets, Settings(augmentation=kind), np.random.default_rng(0))


def test_no_augmentation_changes_nothing():
    images = torch.rand(6, 1, 8, 8)
    targets, new_images, new_targets = augmented("none", images)
    assert torch.equal(images, new_images)
    assert torch.equal(targets, new_targets)


def test_shift_and_flip_moves_a_spot_a_little_and_mirrors_only_left_and_right():
    images = torch.zeros(40, 1, 100, 100)
    images[:, :, 20, 30] = 1
    targets, moved, new_targets = augmented("shift-flip", images)
    rows, columns = np.unravel_index(moved.flatten(1).argmax(dim=1).numpy(), (100, 100))
    assert 2 < np.abs(rows - 20).max() <= 4
    assert np.abs(np.minimum(columns, 99 - columns) - 30).max() <= 4
    assert 10 < (columns > 50).sum() < 30
    np.testing.assert_allclose(moved.sum(dim=(1, 2, 3)), 1, atol=1e-3)
    assert torch.equal(targets, new_targets)


@pytest.mark.parametrize(("kind", "gain"), [("mixup", 1e-5), ("jitter-mixup", 0.0301)])
def test_a_mixed_image_stays_as_bright_as_its_label_says(kind, gain):
    levels = torch.tensor([0.2, 0.5, 0.8])
    targets, images, new_targets = augmented(kind, levels.repeat(10).view(-1, 1, 1, 1).repeat(1, 1, 8, 8))
    assert not torch.equal(targets, new_targets)
    np.testing.assert_allclose(images.mean(dim=(1, 2, 3)), new_targets @ levels, rtol=gain)
