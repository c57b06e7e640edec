"""BAPL Scorer in the real application. Slicer starts once, and each test looks at one visit from visits.py."""

import csv
import json
from pathlib import Path

import pytest

import bapl
from bapl.export import read_result
from bapl.reading import read_scan
from bapl_train.cohort import read_labels
from support.dicom_series import write_dicom_series
from support.launcher import call_in_slicer

VISITS = (
    "whole_read",
    "every_real_scan",
    "interruptions",
    "sample_read_first",
    "study_with_two_scans",
    "batch",
    "installing",
)


class Session:
    def __init__(self, data, folder):
        self.study = folder / "study_with_two_scans" / "study"
        sample = read_scan(bapl.SAMPLE_SCAN).volume
        for number, name in enumerate(("OSEM", "PSF"), start=1):
            write_dicom_series(sample, self.study, SeriesNumber=number, SeriesDescription=name)
        (temporary := folder / "temporary").mkdir()
        environment = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
        script = Path(__file__).with_name("visits.py")
        self.process = call_in_slicer(script, "run", data, folder, *VISITS, environment=environment)
        assert (folder / "outcomes.json").exists(), self.process.stdout
        self.left_behind = list(temporary.glob("bapl-*"))
        self._outcomes = json.loads((folder / "outcomes.json").read_text())

    def found(self, visit):
        outcome = self._outcomes.get(visit, {"failure": self.process.stdout})
        if "failure" in outcome:
            pytest.fail(outcome["failure"], pytrace=False)
        return outcome["found"]


@pytest.fixture(scope="module")
def session(application, real_data, tmp_path_factory):
    return Session(real_data, tmp_path_factory.mktemp("application"))


def test_load_score_move_the_slab_read_export_save_and_reopen(session):
    found = session.found("whole_read")
    before, after = map(Path, found["exports"])
    assert {"report.pdf", "dicom-seg.dcm", "dicom-sr.dcm"} <= {file.name for file in before.iterdir()}
    assert {file.name for file in before.iterdir()} == {file.name for file in after.iterdir()}
    assert read_result(before) == read_result(after)
    assert read_result(before).physician_read.grade == 3
    (label,) = read_labels(found["table"])
    assert (label.path.name, label.grade, label.tracer) == ("gaain-105858-pib-dicom", 3, "pib")


def test_the_button_agrees_with_the_command_line_on_real_scans_through_brainsfit(session, real_data):
    results = session.found("every_real_scan")
    assert "mni/gaain-Y1001-fbb.nii.gz" in results
    for path, button in results.items():
        command = bapl.score(real_data / "scans" / path, tracer=button["tracer"] or "fbp")
        assert (button["status"] == "refused") == (command.status == "refused"), path
        if command.network:
            assert button["registration"]["engine"] == "BRAINSFit", path
            assert button["input"]["frames_used"] == command.input.frames_used, path
            assert button["network"]["grade"] == command.network.grade, path
            assert button["centiloid"] == pytest.approx(command.centiloid, abs=2), path


@pytest.mark.parametrize("visit", ["interruptions", "sample_read_first", "installing"])
def test_a_visit_that_checks_the_panel_itself_ends_well(session, visit):
    session.found(visit)


def test_the_series_chosen_from_a_study_is_the_one_scored(session):
    assert session.found("study_with_two_scans") == read_scan(session.study, series="2").identity.series_uid


def test_a_cancelled_batch_resumes_from_the_panel(session):
    with Path(session.found("batch")).open(encoding="utf-8-sig") as table:
        assert len(list(csv.DictReader(table))) == 2


def test_slicer_ends_cleanly_with_no_error_and_no_patient_data_left(session):
    assert session.process.returncode == 0
    assert "Traceback" not in session.process.stdout
    ours = [line for line in session.process.stdout.splitlines() if "Reader has successfully read" not in line]
    assert [line for line in ours if "gaain" in line or "dallas" in line] == []
    assert session.left_behind == []
