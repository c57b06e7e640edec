"""The real scans of cases.csv. They are development data, so passing here is not independent evidence."""

import csv

import numpy as np
import pytest

import bapl
from bapl.network import bundled_models
from bapl.options import Options
from bapl.pipeline import analyse, interpret


@pytest.fixture(scope="module")
def cases(real_data):
    with (real_data / "scans" / "cases.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [(row, analyse(real_data / "scans" / row["path"], Options(tracer=row["tracer"]))) for row in rows]


def named(cases, name):
    return next(analysis.result for row, analysis in cases if row["path"].endswith(name))


@pytest.mark.parametrize("model", bundled_models())
def test_the_network_tells_positive_from_negative(cases, model):
    graded = [(row, analysis) for row, analysis in cases if row["expect"] in ("negative", "positive")]
    assert len(graded) >= 12
    for row, analysis in graded:
        grade = interpret(analysis.scan, analysis.normalised, Options(model=model)).result.network.grade
        assert (grade > 1) == (row["expect"] == "positive"), row["path"]


def test_only_the_scan_with_the_wrong_voxel_size_is_refused(cases):
    for row, analysis in cases:
        assert (analysis.result.status == "refused") == (row["expect"] == "refused"), row["path"]
    assert "voxel size" in named(cases, "wrong-voxel-size-fbp.nii.gz").reasons[0]


def test_clear_cases_are_ok(cases):
    clear = [
        case for case in cases if case[0]["reference_centiloid"] and not 5 < float(case[0]["reference_centiloid"]) < 50
    ]
    assert len(clear) >= 10
    assert {row["path"]: analysis.result.reasons for row, analysis in clear if analysis.result.status != "ok"} == {}


def test_the_mean_suvr_error_of_native_scans_is_within_two_percent(cases):
    errors = [
        analysis.result.suvr / float(row["reference_suvr"]) - 1
        for row, analysis in cases
        if row["space"] == "native" and row["reference_suvr"]
    ]
    assert len(errors) >= 5
    assert np.abs(errors).mean() <= 0.02


def test_one_person_reads_alike_over_three_visits_and_two_scanners(cases):
    visits = [named(cases, f"976-wave{wave}-fbp.nii.gz").suvr for wave in (1, 2, 3)]
    assert max(visits) - min(visits) < 0.04


def test_every_region_scores_three_in_the_positive_average_and_one_in_the_negative(cases):
    assert {region.score for region in named(cases, "fbb-pos.nii.gz").regions} == {3}
    assert {region.score for region in named(cases, "fbb-neg.nii.gz").regions} == {1}


def test_bapl_is_given_for_florbetaben_alone(cases):
    for row, analysis in cases:
        result = analysis.result
        assert result.bapl == (result.network.grade if row["tracer"] == "fbb" else None)
        assert bapl.Result.from_json(result.to_json()) == result
