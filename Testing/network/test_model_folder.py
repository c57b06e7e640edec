import hashlib
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from bapl.errors import BaplError
from bapl.network import bundled_models, load_model
from bapl.network import folder as model_folder
from bapl.network.card import CARD_FILE
from bapl.network.folder import WEIGHTS_FILE, read_weights, write_card, write_model
from bapl.network.model import BUNDLED_FOLDER
from support.networks import a_card, lively_weights, some_slices


def edit_card(folder, **changes):
    path = folder / CARD_FILE
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


@pytest.mark.parametrize(
    ("storage", "bytes_each", "error"), [("float32", 4, 0), ("float16", 2, 2**-11), ("int8", 1, 1 / 253)]
)
def test_storage_keeps_each_kernel_to_its_precision(tmp_path, storage, bytes_each, error):
    kernel = np.random.default_rng(0).normal(size=(4, 500, 3, 3)) * np.reshape([10, 1, 0.01, 0], (4, 1, 1, 1))
    weights = {"kernel": kernel.astype(np.float32), "variance": np.float32([1e-12, 1e6])}
    stored = read_weights(tmp_path, write_model(tmp_path, a_card(storage=storage), weights))
    peaks = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True)
    assert (np.abs(stored["kernel"] - weights["kernel"]) <= error * peaks).all()
    assert stored["variance"].tolist() == weights["variance"].tolist()
    assert (tmp_path / WEIGHTS_FILE).stat().st_size == pytest.approx(kernel.size * bytes_each, abs=400)


def test_the_bundled_models_together_stay_under_40_mb():
    assert "densenet121" in bundled_models()
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.glob("*/*")) < 40e6


def test_weights_that_are_not_finite_are_not_written(tmp_path):
    with pytest.raises(BaplError, match="not finite"):
        write_model(tmp_path, a_card(), {"kernel": np.float32([np.nan])})
    assert not list(tmp_path.iterdir())


def test_a_model_is_found_by_its_folder_or_by_a_file_in_it(untrained):
    assert load_model(untrained) is load_model(str(untrained / CARD_FILE)) is load_model(untrained / WEIGHTS_FILE)


def test_an_unknown_name_lists_the_bundled_models():
    with pytest.raises(BaplError, match=r"no model 'densenet'.*densenet121"):
        load_model("densenet")


def test_a_folder_trained_again_is_loaded_again(a_copy):
    write_card(a_copy, replace(load_model(a_copy).card, name="newer"))
    assert load_model(a_copy).summary.name == "newer"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "backbone": "future"}, "format 2. Upgrade"),
        ({"backbone": "alexnet"}, "backbone"),
        ({"temperature": 0}, "temperature"),
        ({"preprocessing": {"suvr_window": 2.0}}, "prepared in another way"),
        ({"preprocessing": {"working_size": 10**6}}, "prepared in another way"),
        ({"valid_ranges_mm": [[0, 10]]}, "default slabs"),
        ({"default_slabs": []}, "default slabs"),
    ],
)
def test_a_card_that_cannot_be_honoured_is_refused(a_copy, changes, cause):
    edit_card(a_copy, **changes)
    with pytest.raises(BaplError, match=cause):
        load_model(a_copy)


@pytest.mark.parametrize("name", [CARD_FILE, WEIGHTS_FILE])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:200])])
def test_a_missing_or_cut_file_is_named(a_copy, name, harm):
    harm(a_copy / name)
    with pytest.raises(BaplError, match=name):
        load_model(a_copy).warm_up("cpu")


def test_a_pickle_with_the_right_digest_is_not_read(a_copy):
    content = pickle.dumps({"classifier.bias": [0, 0, 0]})
    (a_copy / WEIGHTS_FILE).write_bytes(content)
    edit_card(a_copy, weights_sha256=hashlib.sha256(content).hexdigest())
    with pytest.raises(BaplError, match="cannot be read"):
        load_model(a_copy).warm_up("cpu")


def test_weights_past_the_limit_are_not_read(a_copy, monkeypatch):
    monkeypatch.setattr(model_folder, "MAX_WEIGHTS_MB", 1)
    with pytest.raises(BaplError, match="limit of 1 MB"):
        load_model(a_copy).warm_up("cpu")


def test_weights_of_another_backbone_are_refused(a_copy):
    edit_card(a_copy, backbone="resnet50")
    with pytest.raises(BaplError, match="not a resnet50"):
        load_model(a_copy).warm_up("cpu")


@pytest.mark.parametrize("name", ["classifier.weight", "features.denseblock2.denselayer1.conv2.weight"])
def test_weights_of_the_wrong_shape_are_refused(tmp_path, name):
    weights = lively_weights("densenet121")
    write_model(tmp_path, a_card(), weights | {name: weights[name][:2]})
    with pytest.raises(BaplError, match="not a densenet121"):
        load_model(tmp_path).predict(some_slices(1), "cpu")
