import datetime
import re

import numpy as np
import pytest

pytest.importorskip("torch")

import safetensors.torch
import torch
import torchvision

from bapl.errors import BaplError
from bapl_train.training import Settings, starts
from bapl_train.training.initial import initial_network
from bapl_train.training.starts import find_start


def test_the_default_adjusts_the_bundled_model():
    settings = Settings().resolved()
    assert (settings.start, settings.backbone, settings.fixed_norm) == ("densenet121", "densenet121", True)
    assert settings.resolved() == settings


def test_a_model_gives_its_size_but_is_taught_afresh_in_a_plane_it_never_saw(starting_model):
    settings = Settings(start=starting_model, plane="axial", epochs=3).resolved()
    assert (settings.working_size, settings.frozen_stages, settings.fixed_norm, settings.epochs) == (64, 0, False, 3)


def test_with_no_bundled_model_and_no_network_the_message_says_what_to_do(monkeypatch):
    def offline(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr(starts, "_imagenet_file", starts._imagenet_file.__wrapped__)
    with pytest.raises(BaplError, match=r"timm/vgg19.*--start random"):
        Settings(backbone="vgg19").resolved()


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"backbone": "vgg16"}, "Unknown backbone"),
        ({"epochs": 0}, "number of epochs"),
        ({"epochs": 2.5}, "whole number"),
        ({"centre_weight": float("nan")}, "lambda"),
        ({"working_size": 100}, "Unknown size"),
        ({"plane": "axial", "slab": "frontal"}, "axial plane has one slab"),
        ({"slab": 300, "start": "random"}, "position"),
        ({"start": "nowhere"}, "no start 'nowhere'"),
        ({"start": "densenet121", "backbone": "resnet50"}, "is a densenet121, not a resnet50"),
    ],
)
def test_a_wrong_setting_is_named(choices, cause):
    with pytest.raises(BaplError, match=cause):
        Settings(**choices).resolved()


@pytest.mark.parametrize(("backbone", "name"), [("resnet50", "weights.safetensors"), ("densenet121", "weights.pth")])
def test_a_colour_networks_file_answers_grey_slices_as_it_answered_pictures(tmp_path, backbone, name):
    original = getattr(torchvision.models, backbone)().eval()
    if name.endswith(".pth"):  # with the layer names of the file that torchvision downloads
        state = {re.sub(r"(layer\d+\.[a-z]+)(\d)", r"\1.\2", key): one for key, one in original.state_dict().items()}
        torch.save(state, tmp_path / name)
    else:
        safetensors.torch.save_file(original.state_dict(), tmp_path / name)
    network, new_classifier = initial_network(find_start(str(tmp_path / name), backbone), seed=0)

    grey = torch.rand(1, 1, 32, 32)
    stem = torch.nn.Sequential(*list(getattr(original, "features", original).children())[:2])
    expected, found = stem((grey.repeat(1, 3, 1, 1) - 0.449) / 0.226), network.features.eval()[:2](grey)
    torch.testing.assert_close(found[..., 2:-2, 2:-2], expected[..., 2:-2, 2:-2], atol=1e-4, rtol=1e-4)
    assert torch.equal(list(network.parameters())[-5], list(original.parameters())[-5])
    assert new_classifier


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("objects.pth", lambda path: torch.save({"saved": datetime.date(2020, 1, 1)}, path), "plain tensors"),
        ("text.pth", lambda path: path.write_bytes(b"<html>Access denied</html>"), "plain tensors"),
        ("text.safetensors", lambda path: path.write_bytes(b"<html>Access denied</html>"), "plain tensors"),
        ("other.pth", lambda path: torch.save({"weight": torch.ones(2)}, path), "does not hold a densenet121"),
    ],
)
def test_a_file_that_is_not_this_networks_weights_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(BaplError, match=cause):
        initial_network(find_start(str(tmp_path / name), None), seed=0)


def test_random_weights_follow_the_seed():
    first, again, other = (initial_network(find_start("random", None), seed)[0].weights() for seed in (1, 1, 2))
    assert np.array_equal(first["features.conv0.weight"], again["features.conv0.weight"])
    assert not np.array_equal(first["features.conv0.weight"], other["features.conv0.weight"])
