import csv
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bapl_train.cohort import LeftOut, seen_digests
from bapl_train.evaluation import Epoch, pool, seen_warnings, write_report
from support.prepared import predictions_giving, scans_graded

MARKUP = "=1+1<script>alert('환자')</script>"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    scans = scans_graded([1, 2, 3, 1, 2, 3], folder)
    scans[2] = replace(scans[2], name=MARKUP, subject=MARKUP)
    write_report(
        folder,
        pool([predictions_giving(scans[:3], [1, 3, 1]), predictions_giving(scans[3:], [1, 2, 3])]),
        model_name=MARKUP,
        starting=predictions_giving(scans, [1] * 6),
        starting_name="densenet121",
        curves=[[Epoch(1, 1.0, 0.9, 0.5), Epoch(2, 0.5, 0.7, 1.0)]] * 2,
        left_out=[LeftOut("row 9", "ct.nii", "This is a CT.")],
        warnings=["Mind the scanner."],
    )
    return folder, (folder / "evaluation.html").read_text(encoding="utf-8")


def test_the_report_needs_no_other_file(report):
    addresses = re.findall(r'(?:src|href)="([^;"]*)', report[1])
    assert addresses == ["data:image/svg+xml"] * 4 + ["data:image/jpeg"] * 2


def test_the_report_shows_the_figures_the_warnings_and_what_was_left_out(report):
    for text in ("66.7\u00a0%", "33.3\u00a0%", "2 folds", "mean little", "Mind the scanner.", "row 9", "This is a CT."):
        assert text in report[1]


def test_only_misgraded_patients_are_listed_and_the_furthest_off_first(report):
    listed = re.findall(r'<td class="name">([^<]*)<div', report[1])
    assert [name[:5] for name in listed] == ["=1+1&", "1.nii"]


def test_users_text_stays_text(report):
    folder, page = report
    assert "<script" not in page
    assert "환자" in page
    assert rows_of(folder / "patients.csv")[2]["scan"] == "'" + MARKUP


def test_the_sheets_hold_every_method_scan_and_slice(report):
    folder, _ = report
    accuracies = {
        row["method"]: float(row["value"])
        for row in rows_of(folder / "metrics.csv")
        if (row["unit"], row["metric"], row["of"]) == ("patient", "accuracy", "")
    }
    assert accuracies == {"model": 0.6667, "starting": 0.3333, "centiloid": 1, "regions": 1}
    patients = rows_of(folder / "patients.csv")
    assert ["".join(row[key] for row in patients) for key in ("fold", "model_grade")] == ["111222", "131123"]
    assert len(rows_of(folder / "slices.csv")) == 66


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_scan_and_a_network_that_learnt_nothing_still_give_a_report(tmp_path):
    predictions = predictions_giving(scans_graded([2], tmp_path), [1])
    write_report(tmp_path, replace(predictions, features=np.zeros((1, 11, 6))), model_name="blank")
    page = (tmp_path / "evaluation.html").read_text(encoding="utf-8")
    assert "Figures from 1 subject mean little" in page
    assert not re.search(r"\b(nan|None)\b", re.sub(r'src="[^"]*"', "", page))


def test_scans_that_the_model_was_trained_on_are_pointed_out():
    scans = scans_graded([1, 2, 3, 3, 3])
    predictions = predictions_giving(scans, [1, 2, 3, 3, 1])
    [warning] = seen_warnings(SimpleNamespace(name="site", training={"seen": seen_digests(scans[:2])}), predictions)
    assert "trained on 2 of these 5 scans" in warning
    assert "Of the other 3, it grades 2 correctly" in warning
    assert seen_warnings(SimpleNamespace(name="site", training={}), predictions) == []
