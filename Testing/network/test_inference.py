import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from bapl.atlas import GRID_AFFINE, GRID_SHAPE
from bapl.errors import BaplError
from bapl.network import Model, devices, load_model
from bapl.network.activation import fine_maps
from bapl.network.inputs import shrink
from bapl.slabs import AXIAL_HIPPOCAMPUS, DEFAULT_SLABS, PRESETS, cut_slices
from bapl.volume import Volume
from support.networks import some_slices, write_untrained

torch = pytest.importorskip("torch")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
STORED = [("densenet121", "float16"), ("resnet50", "int8"), ("vgg19", "float32")]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("backbone", "storage"), STORED)
def test_onnx_runtime_and_torch_agree_on_one_stored_copy(tmp_path, monkeypatch, backbone, storage, device):
    from bapl.network import torch_runtime

    model = load_model(write_untrained(tmp_path, backbone, storage=storage))
    expected = model.predict(some_slices(), "cpu")
    runtime, used = torch_runtime.TorchRuntime, []
    monkeypatch.setattr(devices, "_obstacle_to_cuda", lambda: None)
    monkeypatch.setattr(
        torch_runtime, "TorchRuntime", lambda *given: used.append(given[2]) or runtime(*given[:2], device)
    )

    found = model.predict(some_slices(), "auto")
    assert used == ["cuda"]
    assert np.ptp(expected.probabilities, axis=0).max() > 0.05, "these slices must tell the runtimes apart"
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=0.001)
    np.testing.assert_allclose(found.features, expected.features, rtol=0.001, atol=0.001)


def test_the_number_of_threads_changes_no_bit(untrained, monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(load_model(untrained).predict(some_slices(7), "cpu").probabilities)
    assert np.array_equal(*results)


def test_the_temperature_softens_the_probabilities(untrained):
    model = load_model(untrained)
    roots = np.sqrt(model.predict(some_slices(), "cpu").probabilities)
    warmer = Model(model.folder, replace(model.card, temperature=2.0)).predict(some_slices(), "cpu")
    np.testing.assert_allclose(warmer.probabilities, roots / roots.sum(axis=1, keepdims=True))


def test_each_slab_is_read_from_its_own_slices(untrained):
    model = load_model(untrained)
    image = Volume(np.random.default_rng(0).random(GRID_SHAPE) * np.linspace(0, 3, GRID_SHAPE[1])[:, None], GRID_AFFINE)
    read = model.read(image, DEFAULT_SLABS, "cpu")
    assert (read.device, read.grade) == ("cpu", max(slab.grade for slab in read.slabs))
    for slab, voted in zip(DEFAULT_SLABS, read.slabs, strict=True):
        alone = model.predict(cut_slices(image, slab.slice_positions[:1]), "cpu").probabilities[0]
        assert voted.slices[0].probabilities == pytest.approx(alone, abs=1e-4)


def test_a_slab_must_lie_wholly_in_a_valid_range(untrained):
    model = load_model(untrained)
    assert model.choose_slabs(None) == DEFAULT_SLABS
    assert model.choose_slabs("47.5")[0].position_mm == 47.5
    with pytest.raises(BaplError, match=r"centred at -77\.5 to 47\.5 mm"):
        model.choose_slabs(48)


@pytest.mark.parametrize("slab", [PRESETS["hippocampus"], AXIAL_HIPPOCAMPUS])
def test_a_model_of_one_slab_is_only_given_that_slab(untrained, slab):
    ranges = ((slab.position_mm - 7.5, slab.position_mm + 7.5),)
    card = replace(load_model(untrained).card, plane=slab.plane, default_slabs=(slab,), valid_ranges_mm=ranges)
    model = Model(untrained, card)
    assert model.choose_slabs(None) == model.choose_slabs("Hippocampus") == (slab,)
    for other in ("frontal", -15):
        with pytest.raises(BaplError, match="not trained for"):
            model.choose_slabs(other)
    with pytest.raises(BaplError, match="not trained for"):
        model.read(Volume(np.ones(GRID_SHAPE), GRID_AFFINE), DEFAULT_SLABS, "cpu")


def test_shrinking_keeps_brightness_and_position():
    ramp = np.broadcast_to((np.arange(224) + 0.5) / 224, (1, 224, 224))
    np.testing.assert_allclose(shrink(ramp, 128)[0, 5, 1:-1], (np.arange(1, 127) + 0.5) / 128, atol=1e-3)


@pytest.mark.parametrize("spot", [(50, 150), (64, 164), (78, 178)])
def test_an_activation_map_places_a_spot_more_finely_than_its_cells(spot):
    """The stand-in network sums each cell, which is 56 of these pixels wide."""
    rows, columns = np.indices((224, 224))
    image = shrink(np.exp(-((rows - spot[0]) ** 2 + (columns - spot[1]) ** 2) / 200)[None], 128)
    found = fine_maps(image, lambda images: images.reshape(-1, 4, 32, 4, 32).sum(axis=(2, 4)), "vgg19")[0]
    assert np.unravel_index(found.argmax(), found.shape) == pytest.approx(spot, abs=6)


def test_activation_maps_favour_neither_side_and_stay_in_the_head(untrained):
    slices = some_slices(2)[1:]
    slices[:, :, :40] = 0
    maps = np.array([load_model(untrained).activation_maps(slices, grade, "cpu") for grade in (1, 3)])
    mirrored = np.array([load_model(untrained).activation_maps(slices[..., ::-1], grade, "cpu") for grade in (1, 3)])
    np.testing.assert_allclose(maps, mirrored[..., ::-1], atol=1e-3)
    assert maps.any()
    assert not maps[..., :30].any()


def test_activation_maps_share_one_scale(untrained):
    maps = np.array([load_model(untrained).activation_maps(some_slices(2), grade, "cpu") for grade in (1, 3)])
    assert maps.shape == (2, 2, 224, 224)
    assert 0 == maps.min() < maps.max() <= 1
    assert (maps.max(axis=(2, 3)) < 1).any(axis=1).all()


def test_asking_for_cuda_where_there_is_none_names_the_cause(monkeypatch):
    monkeypatch.setattr(devices, "_driver_has_device", lambda: False)
    monkeypatch.setattr(devices, "_obstacle_to_cuda", devices._obstacle_to_cuda.__wrapped__)
    assert devices.choose_device("auto") == "cpu"
    with pytest.raises(BaplError, match="no NVIDIA driver"):
        devices.choose_device("cuda")
    with pytest.raises(BaplError, match="Unknown device"):
        devices.choose_device("gpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="with a CUDA device, torch is meant to be imported")
def test_scoring_imports_no_torch_and_turns_telemetry_off_before_onnx_runtime_loads(untrained):
    script = """
import os, sys

def watch(event, details):
    if event == "import":
        assert details[0] != "torch"
        assert details[0] != "onnxruntime" or os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(watch)
import numpy
from bapl.network import load_model

load_model(sys.argv[1]).predict(numpy.zeros((1, 224, 224)), "auto")
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, untrained], env=environment, check=True)
