import csv
import shutil
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from highdicom.legacy import LegacyConvertedEnhancedPETImage

from bapl.errors import RefusedError
from bapl.reading import read_frames, read_scan
from bapl.volume import Volume
from support.scan_files import assert_same_image, write_ecat

PIB = "scans/native/gaain-105858-pib-dicom"


def test_no_real_scan_is_refused_or_doubted_by_its_file(real_data):
    with (real_data / "scans/cases.csv").open(encoding="utf-8") as stream:
        cases = [case for case in csv.DictReader(stream) if case["expect"] != "refused"]
    scans = {case["path"]: read_scan(real_data / "scans" / case["path"], tracer=case["tracer"]) for case in cases}
    assert {path: scan.doubts for path, scan in scans.items() if scan.doubts} == {}
    assert scans["native/gaain-105858-pib-dicom"].identity.frames_used == 4
    assert scans["native/dallas-976-wave3-fbp.nii.gz"].identity.frames_used == 2
    assert {scan.uptake_minutes for scan in scans.values()} == {None, 50}


@pytest.mark.parametrize(
    ("folder", "message"), [("waterphantom", "Slices are missing"), ("body_phantom", "not an amyloid tracer")]
)
def test_the_siemens_phantoms_are_refused(real_data, folder, message):
    with pytest.raises(RefusedError, match=message):
        read_scan(real_data / "dicom/siemens-mct-phantoms" / folder)


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")
@pytest.mark.parametrize("folder", [PIB, "dicom/ge-hoffman-dynamic", "dicom/siemens-mct-phantoms/body_phantom"])
def test_values_and_geometry_agree_with_dcm2niix(real_data, tmp_path, folder):
    command = ["dcm2niix", "-b", "n", "-z", "n", "-f", "%j", "-o", tmp_path, real_data / folder]
    subprocess.run(command, check=True, capture_output=True)
    expected = []
    for path in sorted(tmp_path.glob("*.nii")):
        image = nibabel.load(path)
        voxels = image.get_fdata(dtype=np.float32).reshape(*image.shape[:3], -1)
        expected += [Volume(frame, image.affine) for frame in np.moveaxis(voxels, -1, 0)]
    for frame, reference in zip(read_frames(real_data / folder), expected, strict=True):
        assert_same_image(frame, reference, tolerance=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_legacy_converted_enhanced_file_reads_as_its_classic_series(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(pydicom.config, "datetime_conversion", True)  # which highdicom expects
    folder = real_data / "dicom/ge-hoffman-dynamic"
    slices = [pydicom.dcmread(path) for path in folder.iterdir()]
    dataset = LegacyConvertedEnhancedPETImage(slices, "2.25.1", 1, "2.25.2", 1)
    slopes = {image.SOPInstanceUID: image.RescaleSlope for image in slices}
    for groups in dataset.PerFrameFunctionalGroupsSequence:  # highdicom 0.27 drops the slopes of a PET
        groups.PixelValueTransformationSequence = [scaling := pydicom.Dataset()]
        scaling.RescaleSlope = slopes[groups.ConversionSourceAttributesSequence[0].ReferencedSOPInstanceUID]
    dataset.save_as(tmp_path / "enhanced.dcm")
    monkeypatch.undo()
    converted, classic = read_scan(tmp_path / "enhanced.dcm"), read_scan(folder)
    assert converted.identity.sha256 == classic.identity.sha256
    assert (converted.identity.frames, converted.uptake_minutes) == (2, classic.uptake_minutes)


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")
def test_ecat_axes_and_values_agree_with_dcm2niix(head, tmp_path):
    path = write_ecat([head], tmp_path / "a.v")
    subprocess.run(["dcm2niix", "-z", "n", "-f", "converted", path], check=True, capture_output=True)
    reference = nibabel.as_closest_canonical(nibabel.load(tmp_path / "converted.nii"))
    np.testing.assert_allclose(read_scan(path).volume.canonical().data, reference.get_fdata().squeeze(), rtol=1e-5)
