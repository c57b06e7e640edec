"""From a table to a model. The scans' preparation is replaced, except in the test of the whole command."""

import csv
import os
import subprocess
import sys

import pytest

from support.prepared import scans_graded

pytest.importorskip("torch")

import bapl
import bapl_train
from bapl.cli.main import main
from bapl.errors import BaplError
from bapl.network import load_model
from bapl.progress import ProgressLine
from bapl.slabs import AXIAL_HIPPOCAMPUS, DEFAULT_SLABS
from bapl_train.cohort import Cohort, LabelledScan, LeftOut, seen_digests
from bapl_train.simulation import write_cohort
from bapl_train.training import retrain
from bapl_train.training.output import WORK_FOLDER, claimed

QUICK = {"epochs": 1, "frozen_stages": 5}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return scans_graded([1, 2, 3] * 4, tmp_path_factory.mktemp("scans"))


@pytest.fixture
def labels(scans, monkeypatch):
    left_out = (LeftOut("row 14", "ct.nii", "This is a CT."),)
    labelled = [LabelledScan(scan.image_path, scan.grade, scan.subject, scan.name, scan.name) for scan in scans]
    monkeypatch.setattr(retrain, "read_labels", lambda path: labelled)
    monkeypatch.setattr(retrain, "prepare", lambda *given, workers: Cohort(tuple(scans), left_out))
    return "labels.csv"


def patients_in_report(folder):
    with (folder / "patients.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_dozen_scans_give_a_model_a_report_and_a_warning(labels, starting_model, tmp_path, capsys):
    trained = bapl_train.train(labels, tmp_path / "our model", start=starting_model, **QUICK)
    card = load_model(trained.folder).card
    assert (card.name, card.default_slabs, card.results["scans"]) == ("our model", DEFAULT_SLABS, 3)
    assert "starting" in card.results
    assert "mean little" in trained.evaluation.summary()
    assert "This is a CT." in trained.report.read_text(encoding="utf-8")
    assert "Left out row 14" in capsys.readouterr().err
    assert not (trained.folder / WORK_FOLDER).exists()
    assert len(card.training["seen"]) == 9
    assert set(card.training["seen"]).isdisjoint(seen_digests(trained.evaluation.predictions.scans))
    assert starting_model.parent.name not in card.to_json().decode()
    with pytest.raises(BaplError, match="not trained for"):
        load_model(trained.folder).choose_slabs(0)


def test_folds_test_everyone_once_and_the_kept_model_learns_from_all(labels, starting_model, tmp_path, capsys):
    options = ["--folds", "2", "--plane", "axial", "--lambda", "0", "--epochs", "1", "--frozen-stages", "5"]
    assert main(["train", labels, "--out", str(tmp_path), "--start", str(starting_model), *options]) == 0
    card = load_model(tmp_path).card
    assert (card.default_slabs, card.training["settings"]["centre_weight"]) == ((AXIAL_HIPPOCAMPUS,), 0)
    assert len(patients_in_report(tmp_path)) == len(card.training["seen"]) == 12
    lines = list(filter(None, map(ProgressLine.parse, capsys.readouterr().err.splitlines())))
    lines = [line for line in lines if line.task.startswith("Training")]
    assert [line.done for line in lines] == sorted(line.done for line in lines)
    assert (lines[-1].task, lines[-1].done) == ("Training network 3 of 3", lines[0].total)


def test_a_finished_model_is_replaced_only_when_asked_and_only_by_a_finished_one(
    labels, starting_model, tmp_path, monkeypatch
):
    def interrupted(*given, **keywords):
        raise KeyboardInterrupt

    for name in ("model.json", "weights.safetensors"):
        (tmp_path / name).write_bytes(b"old")
    choices = {"start": starting_model, "slab": "hippocampus", **QUICK}
    with pytest.raises(BaplError, match="--overwrite"):
        bapl_train.train(labels, tmp_path, **choices)
    with monkeypatch.context() as stopped:
        stopped.setattr(retrain, "write_report", interrupted)
        with pytest.raises(KeyboardInterrupt):
            bapl_train.train(labels, tmp_path, overwrite=True, **choices)
    assert (tmp_path / "model.json").read_bytes() == (tmp_path / "weights.safetensors").read_bytes() == b"old"
    bapl_train.train(labels, tmp_path, overwrite=True, **choices)
    load_model(tmp_path).warm_up("cpu")
    assert [slab.name for slab in load_model(tmp_path).choose_slabs(None)] == ["hippocampus"]


def test_a_run_may_not_replace_its_own_start_or_share_a_folder(labels, starting_model, tmp_path):
    with pytest.raises(BaplError, match="starts from it"):
        bapl_train.train(labels, starting_model, start=starting_model, overwrite=True)
    with pytest.raises(BaplError, match="bundled models cannot be replaced"):
        bapl_train.train(labels, load_model().folder, start=starting_model, overwrite=True)
    with claimed(tmp_path, overwrite=False), pytest.raises(BaplError, match="Another training run"):
        bapl_train.train(labels, tmp_path, start=starting_model)


def test_a_bad_table_names_row_and_cause_before_anything_is_written(tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("path,grade\nmissing.nii,4\n", encoding="utf-8")
    assert main(["train", str(tmp_path / "labels.csv"), "--out", str(tmp_path / "out")]) == 2
    assert "row 2" in capsys.readouterr().err.lower()
    assert not (tmp_path / "out").exists()


def test_help_loads_no_heavy_library():
    script = "import sys, bapl_train.commands.train; assert not {'torch', 'scipy'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )


def test_the_command_is_cancelled_by_closing_its_input_and_then_finishes_a_model_that_scores(starting_model, tmp_path):
    table = write_cohort(tmp_path / "cohort", 8)
    arguments = ["train", str(table), "--out", str(tmp_path / "out"), "--start", str(starting_model), "--epochs", "2"]
    with subprocess.Popen(
        [sys.executable, "-m", "bapl", *arguments, "--panel"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any(line.startswith("Training:") for line in process.stderr)
        process.stdin.close()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "out" / "model.json").exists()

    assert main(arguments) == 0
    result = bapl.score(next(table.parent.glob("*.nii.gz")), model=tmp_path / "out")
    assert (result.model.name, len(result.network.slabs)) == ("out", 3)
    assert "Trained locally" in result.model.origin
