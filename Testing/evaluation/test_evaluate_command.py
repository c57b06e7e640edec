import csv
import json
import shutil
import subprocess
import sys

import pytest

import bapl
from bapl.cli.main import main
from bapl.network import load_model
from bapl_train.cohort import prepare, read_labels, seen_digests

WITHOUT_TORCH = "import sys; from bapl.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "junk.nii").write_text("no image")
    (tmp_path / "labels.csv").write_text(f"path,grade\n{bapl.SAMPLE_SCAN},2\njunk.nii,1\n", encoding="utf-8")
    return tmp_path / "labels.csv"


def test_evaluate_grades_as_scoring_does_beside_the_starting_model_and_needs_no_torch(table, tmp_path):
    bundled = load_model()
    model = shutil.copytree(bundled.folder, tmp_path / "site")
    card = json.loads((model / "model.json").read_bytes()) | {"name": "site"}
    seen = seen_digests(prepare(read_labels(table), tmp_path / "shared", workers=1).scans)
    card["training"] = {"seen": seen, "starting_model": {"sha256": bundled.summary.sha256}}
    (model / "model.json").write_text(json.dumps(card))

    options = ["--model", model, "--out", tmp_path / "out", "--cache", tmp_path / "shared", "--device", "cpu"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, "evaluate", table, *options], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert "Left out row 3" in done.stderr
    assert "site was trained on 1 of these 1 scans" in done.stdout
    with (tmp_path / "out" / "patients.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    scored = bapl.score(bapl.SAMPLE_SCAN, device="cpu")
    assert int(row["model_grade"]) == int(row["starting_grade"]) == scored.bapl
    assert [float(row[f"p{grade}"]) for grade in (1, 2, 3)] == pytest.approx(scored.network.probabilities, abs=0.01)
    assert float(row["centiloid"]) == pytest.approx(scored.centiloid, abs=0.11)


@pytest.mark.parametrize(
    ("options", "cause"), [(["--model", "absent"], "no model"), (["--slab", "up"], "Unknown slab")]
)
def test_a_wrong_option_is_reported_before_anything_is_written(table, tmp_path, capsys, options, cause):
    assert main(["evaluate", str(table), "--out", str(tmp_path / "out"), *options]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("command", "name"), [("evaluate", "patients.csv"), ("train", "patients.csv"), ("study", "folds.csv")]
)
def test_a_label_table_is_never_replaced_by_a_result_of_its_name(table, tmp_path, capsys, command, name):
    assert main([command, str(table.rename(tmp_path / name)), "--out", str(tmp_path)]) == 2
    assert f"would replace the table {name}" in capsys.readouterr().err


def test_the_report_of_a_training_run_is_never_replaced(table, tmp_path, capsys):
    (tmp_path / "model.json").write_text("{}")
    assert main(["evaluate", str(table), "--out", str(tmp_path)]) == 2
    assert "Give another folder" in capsys.readouterr().err
