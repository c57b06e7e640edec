import json

import numpy as np
import openpyxl
import pytest

import bapl
from bapl.calibration import Calibration, Fit, load_calibration
from bapl.calibration.matching import match_scans
from bapl.calibration.procedure import Comparison, Pair
from bapl.calibration.published import Published, read_published
from bapl.cli.main import main
from bapl.errors import BaplError
from bapl.tables import write_csv
from bapl.tracers import TRACERS

CENTILOIDS = np.linspace(-12, 120, 36).round(1).tolist()


def compared(measure, centiloids=CENTILOIDS):
    return Comparison.of("fbb", [Pair(str(number), value, measure(value)) for number, value in enumerate(centiloids)])


def add_gaain_sheet(workbook, title, subjects, columns):
    """Made-up values under stacked headings. `columns` maps letters for subject, SUVR and Centiloid to a tracer."""
    sheet = workbook.create_sheet(title)
    sheet["A1"], sheet["A4"], sheet["A25"] = "Supplementary Table 1", "Elderly", "YC-10"
    for (subject_at, suvr_at, centiloid_at), tracer in columns.items():
        sheet[f"{subject_at}2"], sheet[f"{suvr_at}2"], sheet[f"{centiloid_at}2"] = "PatientID", "SUVr", "Centiloid"
        sheet[f"{suvr_at}3"] = sheet[f"{centiloid_at}3"] = tracer
        rows = [*range(5, 25), *range(26, 43)]
        for row, subject, value in zip(rows, [*subjects, "Mean"], [*CENTILOIDS, 54], strict=True):
            value += 3 * (tracer == "pib")  # so that its column differs from the other tracer's
            sheet[f"{subject_at}{row}"], sheet[f"{centiloid_at}{row}"] = subject, value
            sheet[f"{suvr_at}{row}"] = round(TRACERS[tracer].suvr(value), 2)


@pytest.mark.parametrize(
    ("sheets", "tracer"),
    [
        ([{"ACG": "pib"}], "pib"),
        ([{"ADH": "pib"}, {"ADH": "fbb"}], "fbb"),
        ([{"ADH": "fbb"}, {"ADH": "pib"}], "pib"),
        ([{"ADI": "fbp", "AEJ": "pib"}], "fbp"),
        ([{"ADI": "fbp", "AEJ": "pib"}], "pib"),
        ([{"CQT": "fmm"}], "fmm"),
    ],
)
def test_the_tracers_own_column_is_found_in_a_gaain_workbook(tmp_path, sheets, tracer):
    workbook, subjects = openpyxl.Workbook(), [*range(1001, 1021), *(f"Y{number}" for number in range(1001, 1017))]
    for number, columns in enumerate(sheets):
        add_gaain_sheet(workbook, str(number), subjects, columns)
    workbook.save(tmp_path / "gaain.xlsx")
    published = read_published(tmp_path / "gaain.xlsx", tracer)
    assert [one.subject for one in published] == list(map(str, subjects))
    assert [one.centiloid for one in published] == pytest.approx(np.add(CENTILOIDS, 3 * (tracer == "pib")))
    with pytest.raises(BaplError, match="Nor is it GAAIN's table for NAV4694"):
        read_published(tmp_path / "gaain.xlsx", "nav")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,centiloid\nA1,high\nA2,1234\n", "row 2: the Centiloid 'high'.*\n.*row 3: no brain"),
        ("subject,CL\nAD01,80\nAD 1,90\n", "'AD 1' twice"),
        ("subject,suvr\nA1,1.2\n", "no column headed 'centiloid'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(BaplError, match=message):
        read_published(tmp_path / "table.csv", "fbb")


def test_each_subject_gets_the_scan_of_this_tracer(tmp_path):
    wanted = {
        "1008": "FBBproject_E-25_FBB_90110/1008_PET_FBB.nii",
        "Y1008": "FBBproject_YC-10_FBB_90110/Y1008_PET_FBB/scan.nii",
        "AD 01": "AD-100_PET/nifti/AD01_90110.nii",
    }
    others = ("FBBproject_E-25_MR/1008.nii", "E-25_PIB_5070/1008_PET_PiB.nii", "FBB/10081.nii", "GE_C11/AD_001.nii")
    for name in (*wanted.values(), *others):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    published = [Published(subject, 0) for subject in (*wanted, "1009")]
    matched = match_scans(published, [tmp_path], "fbb")
    assert {subject: one.path.relative_to(tmp_path).as_posix() for subject, one in matched.items()} == wanted
    (tmp_path / "1008_retest.nii").touch()
    with pytest.raises(BaplError, match="'1008' could be"):
        match_scans(published, [tmp_path], "fbb")


@pytest.mark.parametrize(
    ("measure", "met"),
    [
        (lambda value: 1.01 * value - 1.5, [True, True, True]),
        (lambda value: 0.97 * value, [False, True, True]),
        (lambda value: value + 2.5, [True, False, True]),
        (lambda value: value + 7 * (-1) ** CENTILOIDS.index(value), [True, True, False]),
    ],
)
def test_each_criterion_is_judged_by_itself(measure, met):
    comparison = compared(measure)
    assert [criterion.met for criterion in comparison.criteria()] == met
    assert not comparison.obstacles()


@pytest.mark.parametrize(
    ("measure", "centiloids", "obstacle"),
    [
        (float, CENTILOIDS[:6] + CENTILOIDS[-6:], "25 scans"),
        (lambda value: None if 20 < value < 45 else value, CENTILOIDS, "90%"),
        (float, CENTILOIDS[8:], "below 10"),
        (lambda value: value % 17, CENTILOIDS, "R2 above"),
        (lambda value: -value, CENTILOIDS, "rising"),
    ],
)
def test_a_fit_that_proves_little_is_no_equation(measure, centiloids, obstacle):
    [found] = compared(measure, centiloids).obstacles()
    assert obstacle in found


def test_the_stored_equation_undoes_the_bias_for_its_tracer_alone(tmp_path):
    Calibration({"fbb": compared(lambda value: 0.9 * value + 4).fit}, 1).save(tmp_path / "site.json")
    calibration = load_calibration(tmp_path / "site.json")
    assert calibration.equation("fbb").centiloid(TRACERS["fbb"].suvr(0.9 * 50 + 4)) == pytest.approx(50)
    assert (calibration.equation("pib"), calibration.describe("pib")) == (None, "uncalibrated")


def test_a_stored_calibration_of_format_1_opens_whole(tmp_path):
    (tmp_path / "site.json").write_text(
        '{"fits": {"fbb": {"slope": 0.97, "intercept": 1.4, "r_squared": 0.99, "scans": 35, "date": "2027-01-15",'
        ' "software_version": "0.1.0"}}, "format_version": 1}'
    )
    assert load_calibration(tmp_path / "site.json").fits == {"fbb": Fit(0.97, 1.4, 0.99, 35, "2027-01-15", "0.1.0")}


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"format_version": 2}, "Upgrade bapl"),
        ([], "not a file written by"),
        ({"format_version": 1, "fits": {"fbb": {"slope": 1}}}, "not a file written by"),
        ({"format_version": 1, "fits": {"fbb": vars(Fit(0, 0, 1, 30, ""))}}, "no usable equation"),
    ],
)
def test_a_wrong_calibration_file_is_refused(tmp_path, stored, message):
    (tmp_path / "site.json").write_text(json.dumps(stored))
    with pytest.raises(BaplError, match=message):
        load_calibration(tmp_path / "site.json")


def test_calibrating_on_scans_changes_what_scoring_reports(tmp_path, simulated, scored_here, monkeypatch, capsys):
    published = {path: 1.2 * truth + 15 for path, truth in simulated.items()}
    write_csv(tmp_path / "table.csv", ("Subject", "CL"), [(path.name[:4], value) for path, value in published.items()])
    stored, scan = tmp_path / "calibration.json", list(simulated)[1]
    command = ["calibrate", str(scan.parent), "--table", str(tmp_path / "table.csv"), "--tracer", "fbb"]
    assert main([*command, "--out", str(tmp_path)]) == 1
    assert "It needs 25 scans, and has 6." in capsys.readouterr().out
    assert not stored.exists()

    monkeypatch.setattr("bapl.calibration.procedure.FEWEST_SCANS", 6)
    monkeypatch.setattr("bapl.calibration.procedure.FEWEST_AT_EACH_END", 0)
    Calibration({"pib": Fit(1, 0, 1, 79, "2026-01-01")}, 1).save(stored)
    assert main([*command, "--out", str(tmp_path)]) == 0
    assert "does not meet" in capsys.readouterr().out
    assert (set(load_calibration(stored).fits), len(scored_here)) == ({"fbb", "pib"}, 6)
    result = bapl.score(scan, calibration=stored)
    assert result.centiloid == pytest.approx(published[scan], abs=7)
    assert result.centiloid_calibration.startswith("calibrated on 6 scans")
