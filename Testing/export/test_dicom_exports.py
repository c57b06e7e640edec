import json
import os
import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from bapl.export import read_result, write_exports
from bapl.export.dicom import write_dicom
from bapl.export.segmentation import write_segmentation
from bapl.options import Options
from bapl.pipeline import analyse
from bapl.reading import read_scan
from bapl.volume import Volume, apply_affine
from support.analyses import AWKWARD_TEXT, with_scan
from support.dicom_series import PATIENT_ID, PATIENT_NAME, STUDY_UID, enhanced, pet_slices, save
from support.itk_images import from_itk


def classic(volume):
    return pet_slices(volume)


def enhanced_with_two_frames(volume):
    frames = (
        pet_slices(volume, start_minutes=start, duration_minutes=10, SeriesInstanceUID="2.25.7") for start in (90, 100)
    )
    return [enhanced([image for frame in frames for image in frame])]


def enhanced_with_geometry_in_each_frame(volume):
    dataset = enhanced(pet_slices(volume))
    shared = dataset.SharedFunctionalGroupsSequence[0]
    for keyword in ("PlaneOrientationSequence", "PixelMeasuresSequence"):
        element = shared.pop(keyword)
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            frame.add(element)
    return [dataset]


def sagittal(volume):
    return pet_slices(Volume(volume.data.transpose(1, 2, 0), volume.affine[:, [1, 2, 0, 3]]))


def from_dicom(analysis, datasets, folder):
    save(datasets, folder / "source")
    return replace(analysis, scan=read_scan(folder / "source"), normalised=replace(analysis.normalised))


def written(analysis, folder):
    write_dicom(analysis, folder / "seg.dcm", folder / "sr.dcm")
    return [pydicom.dcmread(folder / name) for name in ("seg.dcm", "sr.dcm")]


def points(mask):
    return np.unique(apply_affine(mask.affine, np.argwhere(mask.data)).round(2), axis=0)


@pytest.fixture(
    scope="module", params=[classic, enhanced_with_two_frames, enhanced_with_geometry_in_each_frame, sagittal]
)
def case(request, analysis, tmp_path_factory):
    """The folder with the DICOM exports and the .seg.nrrd of one kind of source."""
    folder = tmp_path_factory.mktemp("dicom")
    analysis = from_dicom(analysis, request.param(analysis.scan.volume), folder)
    written(analysis, folder)
    write_segmentation(analysis, folder / "a.seg.nrrd")
    return folder


@pytest.mark.parametrize(("name", "kind"), [("seg.dcm", "Segmentation"), ("sr.dcm", "Comprehensive3DSR")])
def test_dciodvfy_finds_no_error(case, program, name, kind):
    command = [program("dciodvfy", "Debian's dicom3tools"), name]
    lines = subprocess.run(command, cwd=case, capture_output=True, encoding="utf-8").stderr.splitlines()
    assert kind in lines
    assert not [line for line in lines if line.startswith("Error")]


def test_dcmqi_reads_each_segment_where_the_nrrd_has_it(case, program, read_segments, tmp_path):
    command = [program("segimage2itkimage", "dcmqi"), "--inputDICOM", "seg.dcm", "--outputDirectory", tmp_path]
    subprocess.run(command, cwd=case, check=True, capture_output=True)
    described = [one for (one,) in json.loads((tmp_path / "meta.json").read_bytes())["segmentAttributes"]]
    segments = read_segments(case / "a.seg.nrrd")
    assert [one["TrackingIdentifier"] for one in described] == list(segments)
    for one, segment in zip(described, segments.values(), strict=True):
        mask = from_itk(sitk.ReadImage(tmp_path / f"{one['labelID']}.nrrd"))
        np.testing.assert_allclose(points(mask), points(segment.mask), atol=0.02)
        assert one["SegmentLabel"] == segment.name
    assert described[3]["SegmentedPropertyTypeModifierCodeSequence"]["CodeMeaning"] == "Left"


def test_dcmqi_reads_the_measurements_and_both_reads(case, program, analysis, tmp_path):
    command = [program("tid1500reader", "dcmqi"), "--inputDICOM", "sr.dcm", "--outputMetadata", tmp_path / "sr.json"]
    subprocess.run(command, cwd=case, check=True, capture_output=True)
    groups = {one["TrackingIdentifier"]: one for one in json.loads((tmp_path / "sr.json").read_bytes())["Measurements"]}

    def values(name):
        numbers = {one["quantity"]["CodeValue"]: float(one["value"]) for one in groups[name]["measurementItems"]}
        coded = (one for one in groups[name]["qualitativeEvaluations"] if isinstance(one["conceptValue"], dict))
        return numbers | {one["conceptCode"]["CodeValue"]: one["conceptValue"]["CodeValue"] for one in coded}

    def comments(name):
        return [one["conceptValue"] for one in groups[name]["qualitativeEvaluations"]]

    result = analysis.result
    assert values("scan") == {"SUVR": 1.1545, "CL": 22.2, "BAPL": "3", "GRADE": "3", "STATUS": "REVIEW"}
    assert all(text in comments("scan") for text in (*result.reasons, result.model.origin, result.notice))
    assert values("physician's read") == {"OWNGRADE": "2"}
    assert AWKWARD_TEXT in comments("physician's read")
    assert values("slab-2") == {"POSITION": -22, "GRADE": "2"}
    assert values("frontal-left") == {"SUVR": 1.71, "RAISED": 94, "SCORE": "3", "OWNSCORE": "2"}
    region, seg = groups["frontal-left"], pydicom.dcmread(case / "seg.dcm")
    assert (region["Laterality"]["CodeMeaning"], region["segmentationSOPInstanceUID"]) == ("Left", seg.SOPInstanceUID)
    assert seg.SegmentSequence[region["ReferencedSegment"] - 1].TrackingID == "frontal-left"


def test_both_files_join_the_study_and_refer_to_the_source_images(case):
    sources = {one.SOPInstanceUID: one for one in map(pydicom.dcmread, (case / "source").iterdir())}
    seg, report = (pydicom.dcmread(case / name) for name in ("seg.dcm", "sr.dcm"))
    for export in (seg, report):
        assert (export.PatientName, export.PatientID, export.StudyInstanceUID) == (PATIENT_NAME, PATIENT_ID, STUDY_UID)
        assert set(sources) <= {one.value for one in export.iterall() if one.keyword == "ReferencedSOPInstanceUID"}
    for frame in seg.PerFrameFunctionalGroupsSequence[::10]:
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[reference.ReferencedSOPInstanceUID]
        if "ReferencedFrameNumber" in reference:
            source = source.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1].PlanePositionSequence[
                0
            ]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == source.ImagePositionPatient


def test_a_name_in_an_older_korean_encoding_is_kept(analysis, tmp_path):
    name = "Hong^Gildong=洪^吉洞=홍^길동"
    tags = {"SpecificCharacterSet": ["", "ISO 2022 IR 149"], "PatientName": name, "StudyDescription": "뇌 아밀로이드"}
    for export in written(from_dicom(analysis, pet_slices(analysis.scan.volume, **tags), tmp_path), tmp_path):
        assert (export.PatientName, export.StudyDescription) == (name, "뇌 아밀로이드")


def test_a_roughly_de_identified_source_is_exported_without_its_name_in_a_warning(analysis, tmp_path, caplog):
    absent = dict.fromkeys(("PatientBirthDate", "AccessionNumber", "StudyID", "StudyTime", "SliceThickness"))
    datasets = pet_slices(analysis.scan.volume, PatientName="Quillon", PatientSex="U", **absent)
    datasets[3].ImageOrientationPatient[0] = "0.999999"
    analysis = from_dicom(analysis, datasets, tmp_path)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        seg, _ = written(analysis, tmp_path)
    assert "Quillon" not in caplog.text + "".join(str(warning.message) for warning in raised)
    assert (seg.PatientName, seg.PatientSex, seg.AccessionNumber) == ("Quillon", "U", "")


def test_a_zipped_source_is_referred_to(analysis, tmp_path):
    datasets = classic(analysis.scan.volume)
    save(datasets, tmp_path / "source")
    scan = read_scan(shutil.make_archive(str(tmp_path / "study"), "zip", tmp_path / "source"))
    shutil.rmtree(tmp_path / "source")
    seg, _ = written(replace(analysis, scan=scan, normalised=replace(analysis.normalised)), tmp_path)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == datasets[0].SeriesInstanceUID


def test_an_empty_segment_is_left_out(analysis, tmp_path):
    analysis = from_dicom(analysis, classic(analysis.scan.volume), tmp_path)
    measurement = analysis.normalised.measurement
    normalised = replace(analysis.normalised, measurement=replace(measurement, raised=measurement.raised & False))
    seg, _ = written(replace(analysis, normalised=normalised), tmp_path)
    assert [one.TrackingID for one in seg.SegmentSequence][-2:] == ["parietal-right", "reference"]


def remove_a_file(analysis):
    Path(analysis.scan.dicom_files[5]).unlink()
    return analysis


def truncate_a_file(analysis):
    os.truncate(analysis.scan.dicom_files[5], 400)
    return analysis


def swap_in_another_patient(analysis):
    for path, dataset in zip(analysis.scan.dicom_files, pet_slices(analysis.scan.volume, PatientID="2"), strict=True):
        pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return analysis


def move_the_image(analysis):
    volume = analysis.scan.volume
    return with_scan(analysis, volume=Volume(volume.data, volume.affine + np.eye(4, k=3) * 10))


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (remove_a_file, "no longer where they were"),
        (truncate_a_file, "no SOPInstanceUID"),
        (swap_in_another_patient, "another series"),
        (move_the_image, "does not lie on the grid"),
    ],
)
def test_a_source_that_cannot_be_referred_to_costs_only_the_dicom_files(analysis, tmp_path, mishap, cause):
    paths = write_exports(mishap(from_dicom(analysis, classic(analysis.scan.volume), tmp_path)), tmp_path / "out")
    assert {".pdf", ".nrrd", ".json", ".gz", ".h5", ".txt"} == {path.suffix for path in paths}
    assert cause in paths[0].with_name("dicom-not-written.txt").read_text(encoding="utf-8")


def test_a_real_dicom_scan_gets_every_export(real_data, tmp_path):
    analysis = analyse(real_data / "scans/native/gaain-105858-pib-dicom", Options(tracer="pib"))
    folder = write_exports(analysis, tmp_path)[0].parent
    assert read_result(folder / "annotations.seg.nrrd") == analysis.result
    seg = hd.seg.segread(folder / "dicom-seg.dcm")
    assert seg.FrameOfReferenceUID == pydicom.dcmread(analysis.scan.dicom_files[0]).FrameOfReferenceUID
    assert seg.number_of_segments == 13
    assert hd.sr.srread(folder / "dicom-sr.dcm").content.get_volumetric_roi_measurement_groups()
