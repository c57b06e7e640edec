import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import bapl
from bapl.cli.main import main
from bapl.summary import summary

STORED = Path(__file__).parent / "data" / "result-format-1.json"


def score_json(capsys, *arguments):
    code = main(["score", *map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_the_sample_is_scored_in_words_without_torch():
    script = (
        "import sys; from bapl.cli.main import main; main(['score', '--sample']); assert 'torch' not in sys.modules"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(bapl.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True)
    for words in ("BAPL 3", "Status     OK", "Centiloid", "uncalibrated", "simulated scans", "Research use only"):
        assert words in run.stdout


def test_json_holds_the_whole_result_and_matches_python(capsys):
    code, result = score_json(capsys, bapl.SAMPLE_SCAN)
    assert (code, result["status"], result["bapl"], result["format_version"]) == (0, "ok", 3, 1)
    assert [len(slab["slices"]) for slab in result["network"]["slabs"]] == [11, 11, 11]
    assert len(result["regions"]) == 8
    assert result == json.loads(bapl.score(bapl.SAMPLE_SCAN).to_json())


def test_one_slab_can_be_chosen(capsys):
    _, result = score_json(capsys, bapl.SAMPLE_SCAN, "--slab", "-40")
    assert [slab["position_mm"] for slab in result["network"]["slabs"]] == [-40]


def test_an_unstated_tracer_is_assumed_and_a_conflict_refused(capsys, tmp_path):
    _, result = score_json(capsys, shutil.copy(bapl.SAMPLE_SCAN, tmp_path))
    assert (result["status"], result["tracer"]) == ("review", "fbb")
    assert "--tracer" in result["reasons"][0]
    code, result = score_json(capsys, bapl.SAMPLE_SCAN, "--tracer", "pib")
    assert (code, result["status"], result["bapl"], result["suvr"]) == (1, "refused", None, None)


def test_a_missing_file_is_a_refusal_in_json(capsys, tmp_path):
    code, result = score_json(capsys, tmp_path / "absent.nii")
    assert (code, result["status"], result["input"]["name"]) == (1, "refused", "absent.nii")


@pytest.mark.parametrize("option", [("--slab", "90"), ("--slab", "nose"), ("--model", "absent")])
def test_a_wrong_option_is_a_message_and_no_result(capsys, option):
    assert main(["score", "--sample", *option]) == 2
    output = capsys.readouterr()
    assert not output.out
    assert output.err.startswith("bapl: ")


def test_exports_leave_standard_output_to_the_json(capsys, tmp_path):
    _, result = score_json(capsys, "--sample", "--out", tmp_path)
    assert json.loads(next(tmp_path.glob("*/result.json")).read_bytes()) == result


@pytest.mark.parametrize(("arguments", "words"), [([], "score,batch"), (["calibrate", "-h"], "Centiloid on GAAIN's")])
def test_the_help_names_the_commands_and_keeps_their_capitals(capsys, arguments, words):
    with pytest.raises(SystemExit):
        main(arguments)
    assert words in "".join(capsys.readouterr())


def test_the_summary_never_rounds_a_centiloid_into_another_zone():
    assert "Centiloid  9.6 (negative;" in summary(replace(bapl.Result.from_json(STORED.read_bytes()), centiloid=9.6))


def test_a_stored_result_of_format_1_opens_whole():
    assert json.loads(bapl.Result.from_json(STORED.read_bytes()).to_json()) == json.loads(STORED.read_bytes())


def test_a_result_from_a_later_version_asks_for_an_upgrade():
    with pytest.raises(bapl.BaplError, match="Upgrade"):
        bapl.Result.from_json(json.dumps({"format_version": 99}))
