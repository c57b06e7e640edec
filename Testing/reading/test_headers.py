import json

import pytest

from bapl.errors import BaplError, RefusedError
from bapl.reading import read_scan
from bapl.reading.acquisition import Header
from bapl.reading.tracer import choose_tracer
from support.dicom_series import pet_slices, save, write_dicom_series
from support.scan_files import write_nifti


def named(name, option=None, **fields):
    return choose_tracer(option, [Header(tracer_names=(name,), **fields)])


@pytest.mark.parametrize(
    ("tracer", "names"),
    [
        (
            "fbb",
            ["Florbetaben F^18^", "[18F]FBB", "18FFBB", "NEURACEQ", "F18_FBB", "AV-1", "Fluorbetaben", "BAY94-9172"],
        ),
        ("fbp", ["AV-45 florbetapir", "AV45", "18F-AV-45", "Amyvid", "FBP"]),
        ("fmm", ["Flutemetamol F^18^", "Vizamyl", "FMM", "FLUTE"]),
        ("nav", ["NAV4694", "AZD-4694", "flutafuranol"]),
        ("pib", ["C-11 PiB", "11CPIB", "Pittsburgh compound B C^11^", "[11C]PIB"]),
    ],
)
def test_tracers_are_known_by_their_usual_names(tracer, names):
    assert {(named(name).tracer, named(name).source) for name in names} == {(tracer, "header")}


@pytest.mark.parametrize(
    "name", ["FDG -- fluorodeoxyglucose", "AV-1451", "18F-AV1451", "MK-6240", "FP-CIT", "[18F]FET"]
)
def test_other_tracers_are_refused_even_against_the_option(name):
    with pytest.raises(RefusedError, match="not an amyloid tracer"):
        named(name, "fbb")


@pytest.mark.parametrize("name", ["", "Other", "F-18", "^18^Fluorine", "UNKNOWN", "18F amyloid"])
def test_a_name_that_says_nothing_leaves_the_tracer_assumed(name):
    assert named(name).source == "assumed"
    assert named(name, "fmm").doubts == ()


def test_an_unknown_name_needs_the_option_and_stays_a_doubt():
    with pytest.raises(RefusedError, match=r"not a known amyloid tracer.*--tracer"):
        named("플로르베타벤")
    assert "not a known amyloid tracer" in named("플로르베타벤", "fbb").doubts[0]


@pytest.mark.parametrize(
    ("option", "half_life", "message"),
    [(None, 1223, "carbon-11.*--tracer"), ("pib", 6586.2, "fluorine-18"), ("fbb", 4057.7, "gallium-68")],
)
def test_an_isotope_that_the_tracer_does_not_hold_is_refused(option, half_life, message):
    with pytest.raises(RefusedError, match=message):
        named("", option, half_life_s=half_life)


def test_the_file_name_never_gives_the_tracer(block, tmp_path):
    scan = read_scan(write_nifti(block, tmp_path / "sub-1_trc-PIB_pet.nii"))
    assert (scan.tracer, scan.tracer_source) == ("fbb", "assumed")
    assert "--tracer" in scan.doubts[0]


def test_the_option_must_agree_with_the_sidecar_and_the_dicom_header(block, tmp_path):
    write_dicom_series(block, tmp_path / "dicom", tracer="Amyvid")
    sidecar = write_nifti(block, tmp_path / "a.nii", {"TracerName": "AV45"})
    for path, place in ((sidecar, "sidecar"), (tmp_path / "dicom", "header")):
        assert read_scan(path).tracer_source == place
        assert read_scan(path, tracer="FBP").tracer == "fbp"
        with pytest.raises(RefusedError, match=f"option says florbetaben and the {place} says florbetapir"):
            read_scan(path, tracer="fbb")


def test_a_mistyped_option_is_an_error_and_not_a_refusal(block):
    with pytest.raises(BaplError, match="Unknown tracer") as error:
        read_scan(block, tracer="fdg")
    assert not isinstance(error.value, RefusedError)


@pytest.mark.parametrize(
    ("sidecar", "message"),
    [
        ({"Modality": "CT"}, "it is a CT"),
        ({"Modality": "MR"}, "it is an MRI"),
        ({"AttenuationCorrection": "none"}, "not corrected for attenuation"),
        ({"SeriesDescription": "Brain_NAC"}, "not corrected for attenuation"),
        ({"Radiopharmaceutical": "Fluorodeoxyglucose"}, "not an amyloid tracer"),
        ([1, 2], "not valid JSON"),
    ],
)
def test_a_sidecar_can_refuse_its_scan(block, tmp_path, sidecar, message):
    with pytest.raises(RefusedError, match=message):
        read_scan(write_nifti(block, tmp_path / "a.nii.gz", sidecar), tracer="fbb")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_sidecar_saved_on_windows_is_read(block, tmp_path, encoding):
    fields = {"InstitutionName": "Hôpital", "TracerName": "FBB", "InjectedRadioactivity": 8.1, "FrameDuration": "n/a"}
    text = json.dumps(fields | {"InjectedRadioactivityUnits": "mCi"}, ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, encoding=encoding)
    scan = read_scan(write_nifti(block, tmp_path / "a.nii"))
    assert (scan.tracer_source, scan.dose_mbq, scan.doubts) == ("sidecar", 299.7, ())


def test_bids_sidecars_are_inherited_and_the_nearest_wins(block, tmp_path):
    path = write_nifti(block, tmp_path / "sub-1/ses-a/pet/sub-1_ses-a_trc-a_pet.nii.gz", {"InjectionStart": -3000})
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "trc-a_pet.json").write_text('{"TracerName": "PiB", "InjectionStart": 0, "FrameTimesStart": [0]}')
    (tmp_path / "trc-b_pet.json").write_text('{"TracerName": "FDG"}')
    scan = read_scan(path)
    assert (scan.tracer, scan.uptake_minutes) == ("pib", 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Modality": "CT"}, "it is a CT"),
        ({"Modality": "MR"}, "it is an MRI"),
        ({"CorrectedImage": ["DECY", "NORM"]}, "not corrected for attenuation"),
        ({"CorrectedImage": None, "SeriesDescription": "PET Brain (no AC)"}, "not corrected for attenuation"),
        ({"tracer": "Flortaucipir"}, "not an amyloid tracer"),
        ({"ImagePositionPatient": None}, "screen captures"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, "projections"),
    ],
)
def test_a_dicom_header_can_refuse_its_scan(block, tmp_path, options, message):
    write_dicom_series(block, tmp_path, **options)
    with pytest.raises(RefusedError, match=message):
        read_scan(tmp_path)


def test_missing_and_malformed_optional_tags_do_no_harm(block, tmp_path):
    absent = dict.fromkeys(["RadiopharmaceuticalInformationSequence", "CorrectedImage", "PatientID", "SliceThickness"])
    for path in save(pet_slices(block, **absent), tmp_path):
        path.write_bytes(path.read_bytes().replace(b"113000", b"99:xx ").replace(b"1200000", b"unknown"))
    scan = read_scan(tmp_path, tracer="fbb")
    assert (scan.doubts, scan.uptake_minutes, scan.dose_mbq) == ((), None, None)
