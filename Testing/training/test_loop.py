from dataclasses import replace

import numpy as np
import pytest

from support.networks import a_card
from support.prepared import probabilities_of, scans_graded

pytest.importorskip("torch")

from bapl.errors import BaplError
from bapl.network import load_model
from bapl.progress import Progress
from bapl.slabs import DEFAULT_SLABS, cut_slices
from bapl_train.training import Settings, checkpoint, loop
from bapl_train.training.export import export
from bapl_train.training.loop import fit, fit_temperature, learning_rate_share
from bapl_train.training.on_slices import train_on_slices
from bapl_train.training.supervision import GradedSlices, PatientSupervision, SliceSupervision

SETTINGS = Settings(start="random", working_size=64, batch_size=4, epochs=2)


class Watched(Progress):
    """Interrupts the run after the step `stop`."""

    def __init__(self, stop=None):
        self.stop = stop

    def __call__(self, total, done):
        super().__init__("Training", total, done, quiet=True)
        self.resumed_at = done
        return self

    def advance(self, steps=1, note=""):
        super().advance(steps, note)
        if self.done == self.stop:
            raise KeyboardInterrupt


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return scans_graded([1, 2, 3, 1, 2, 3], tmp_path_factory.mktemp("scans"))


def graded(scans, count=2):
    return [GradedSlices(scan.suvr_image, np.arange(count), np.full(count, scan.grade)) for scan in scans]


@pytest.fixture
def slices(scans):
    return SliceSupervision(graded(scans[:3]), graded(scans[3:]), "coronal", 64)


@pytest.fixture
def saving_every_step(monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)


@pytest.mark.usefixtures("saving_every_step")
def test_a_run_stopped_within_and_between_epochs_ends_with_the_same_weights(scans, tmp_path, monkeypatch):
    supervision = PatientSupervision(scans[:3], scans[5:], DEFAULT_SLABS, 64, "")
    settings = replace(SETTINGS, device="cpu")
    monkeypatch.setattr(loop._Run, "_chosen", lambda run: run.position.history[-1])  # so that every step counts
    unbroken = fit(supervision, settings, tmp_path / "unbroken", 2)
    for resumed_at, stop in ((0, 1), (1, 2), (2, 3)):
        with pytest.raises(KeyboardInterrupt):
            fit(supervision, settings, tmp_path / "broken", 2, watched := Watched(stop))
        assert watched.resumed_at == resumed_at
    for resumed_at in (3, 4):
        resumed = fit(supervision, settings, tmp_path / "broken", 2, watched := Watched())
        assert (watched.resumed_at, resumed.history) == (resumed_at, unbroken.history)
        assert resumed.temperature == unbroken.temperature
        assert all(np.array_equal(values, resumed.weights[name]) for name, values in unbroken.weights.items())


@pytest.mark.usefixtures("saving_every_step")
def test_maps_of_the_plaque_are_learnt_from_and_resumed_but_not_stored(scans, slices, tmp_path):
    with_maps = [one._replace(plaque=one.suvr_image) for one in graded(scans[:3])]
    guided = SliceSupervision(with_maps, graded(scans[3:]), "coronal", 64)
    settings = replace(SETTINGS, epochs=1, frozen_stages=4, device="cpu")
    plain, unbroken = (fit(one, settings, tmp_path / name, 3).weights for one, name in ((slices, "a"), (guided, "b")))
    with pytest.raises(KeyboardInterrupt):
        fit(guided, settings, tmp_path / "broken", 3, Watched(2))
    resumed = fit(guided, settings, tmp_path / "broken", 3).weights
    assert plain.keys() == unbroken.keys()
    assert not np.array_equal(plain["features.norm5.weight"], unbroken["features.norm5.weight"])
    assert all(np.array_equal(values, resumed[name]) for name, values in unbroken.items())


def test_a_start_that_reads_the_slabs_is_fitted_to_the_patients_before_any_step(scans, starting_model, tmp_path):
    supervision = PatientSupervision(scans[:3], scans[3:], DEFAULT_SLABS, 64, "")
    settings = replace(SETTINGS, start=starting_model, epochs=1, frozen_stages=5, learning_rate=1e-8)
    fitted = fit(supervision, settings, tmp_path, 1)
    assert fitted.chosen.validation_accuracy == 1


def test_other_settings_or_grades_do_not_resume_a_checkpoint(scans, slices, tmp_path):
    settings = replace(SETTINGS, epochs=1, frozen_stages=5)
    regraded = SliceSupervision(graded(scans[2::-1]), graded(scans[3:]), "coronal", 64)
    for supervision, chosen in ((slices, settings), (slices, replace(settings, centre_weight=0)), (regraded, settings)):
        fit(supervision, chosen, tmp_path, 1, watched := Watched())
        assert watched.resumed_at == 0
    assert len(list(tmp_path.iterdir())) == 3


def test_a_damaged_or_newer_checkpoint_is_named(tmp_path, monkeypatch):
    path = tmp_path / "checkpoint.safetensors"
    with monkeypatch.context() as later:
        later.setattr(checkpoint, "FORMAT_VERSION", 2)
        checkpoint.save_checkpoint(path, checkpoint.Position(), {"": {"weight": np.ones(9)}})
    with pytest.raises(BaplError, match=r"format 2\. Upgrade"):
        checkpoint.load_checkpoint(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(BaplError, match="damaged"):
        checkpoint.load_checkpoint(path)


def test_the_epoch_that_validates_best_is_kept_and_not_the_last(scans, slices, starting_model, tmp_path):
    read = []

    def best_at_the_second(logits):
        read.append(logits)
        return probabilities_of(slices.validation_grades, 0.9 if len(read) == 2 else 0.5)

    slices.validation_probabilities = best_at_the_second
    settings = replace(SETTINGS, start=starting_model, epochs=3, frozen_stages=5, learning_rate=0.01).resolved()
    card = export(tmp_path, a_card(), fit(slices, settings, tmp_path, 2), settings)
    model = load_model(tmp_path)
    images = np.concatenate([cut_slices(one.suvr_image(), one.positions) for one in graded(scans[3:])])
    logits = model.predict(images, "cpu").features @ model.weights()["classifier.weight"].T
    distances = [np.abs(logits + model.weights()["classifier.bias"] - epoch).mean() for epoch in read[:3]]
    assert card.training["chosen_epoch"] == np.argmin(distances) + 1 == 2


def test_graded_slices_are_learnt_and_stored_as_the_card_says(scans, starting_model, tmp_path):
    settings = replace(SETTINGS, start=starting_model, batch_size=6, frozen_stages=4, learning_rate=3e-4)
    training, validation, card = graded(scans[:3]), graded(scans[3:]), a_card(storage="int8", training={"of": "noise"})
    train_on_slices(training, validation, settings, steps_per_epoch=10, checkpoints=tmp_path, card=card, out=tmp_path)
    model = load_model(tmp_path)
    images = np.concatenate([cut_slices(one.suvr_image(), one.positions[:1]) for one in validation])
    assert model.predict(images, "cpu").probabilities.argmax(axis=1).tolist() == [0, 1, 2]
    assert (model.card.storage, model.card.training["of"]) == ("int8", "noise")


def test_a_run_that_diverges_says_so(slices, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "learning_rate_share", lambda step, total: float("inf"))
    with pytest.raises(BaplError, match="diverged"):
        fit(slices, replace(SETTINGS, frozen_stages=5), tmp_path, 1)


def test_the_learning_rate_warms_up_and_then_decays_to_nothing():
    shares = [learning_rate_share(step, 1000) for step in range(1000)]
    assert (shares[0], np.argmax(shares), shares[500]) == (pytest.approx(0.02), 49, pytest.approx(0.5))
    assert shares[-1] < 1e-4


def test_the_temperature_undoes_overconfidence_but_a_few_patients_barely_move_it(slices):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (3000, 3))
    slices.validation_grades = (logits + random.gumbel(size=logits.shape)).argmax(axis=1) + 1
    assert fit_temperature(slices, 2 * logits) == pytest.approx(2, rel=0.1)
    slices.validation_grades = np.array([1, 2, 3])
    assert 0.85 < fit_temperature(slices, 2 * np.eye(3)) < 1
