"""scripts/train.py in the real application, whose Python must have the training packages."""

from pathlib import Path

import pytest

import bapl
from bapl.network import load_model
from bapl.result import Result
from bapl_train.simulation import write_cohort
from support.launcher import ROOT, call_in_slicer, run_slicer


def train(*arguments):
    script = ROOT / "scripts" / "train.py"
    process = run_slicer("--no-main-window", "--python-script", script, *arguments, extension=False)
    if "Training needs these packages" in process.stdout:
        assert process.returncode == 2
        pytest.skip("Slicer's Python lacks the training packages")
    return process


def test_a_bad_table_ends_the_command_naming_row_and_cause(application, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text(f"path,grade\n{bapl.SAMPLE_SCAN},7\n", encoding="utf-8")
    process = train(table, "--out", tmp_path / "model")
    assert process.returncode == 2
    assert "row 2" in process.stdout.lower()
    assert "'7'" in process.stdout


def test_a_table_becomes_a_model_that_the_scorer_uses(application, tmp_path):
    write_cohort(tmp_path / "cohort", 12)
    model = tmp_path / "모델 1"
    process = train(
        tmp_path / "cohort" / "labels.csv", "--out", model, "--epochs", 1, "--size", 64, "--slab", "hippocampus"
    )
    assert process.returncode == 0, process.stdout

    visits, result = Path(__file__).with_name("visits.py"), tmp_path / "result.json"
    process = call_in_slicer(visits, "score_with_model", model, bapl.SAMPLE_SCAN, result)
    assert process.returncode == 0, process.stdout
    assert Result.from_json(result.read_text()).model == load_model(model).summary
