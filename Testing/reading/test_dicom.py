import copy
import io
import pickle
import shutil
import subprocess
import zipfile

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.fileset import FileSet

from bapl.errors import RefusedError
from bapl.reading import SeriesChoiceError, read_scan
from bapl.reading.dicom import opening, source_headers
from bapl.reading.dicom.listing import list_series
from bapl.volume import Volume
from support.dicom_series import PATIENT_ID, PATIENT_NAME, enhanced, pet_slices, save, write_dicom_series
from support.scan_files import assert_same_image, scaled


def assert_clean(source, expected, **options):
    scan = read_scan(source, **options)
    assert_same_image(scan.volume, expected)
    assert scan.doubts == ()
    return scan


def write_study(block, folder):
    """The corrected PET among a CT, a scout, an uncorrected PET, a projection, an attenuation map and stray files."""
    other = scaled(block, 3)
    write_dicom_series(other, folder / "1", Modality="CT")
    save(pet_slices(other, Modality="CT", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1], folder / "2")
    write_dicom_series(other, folder / "3", CorrectedImage=["DECY"], SeriesDescription="NAC")
    write_dicom_series(other, folder / "4", SeriesType=["STATIC", "REPROJECTION"])
    write_dicom_series(other, folder / "5", Units="1CM")
    (folder / "README.txt").write_text("Open with the viewer on this disc.")
    (folder / "viewer.exe").write_bytes(np.random.default_rng(0).bytes(4000))
    paths = write_dicom_series(block, folder / "검사 é" / "6")
    (paths[0].parent / f"._{paths[0].name}").write_bytes(b"\x00\x05\x16\x07")
    return paths


def test_a_series_gives_its_values_geometry_and_facts(block, tmp_path):
    paths = write_dicom_series(block, tmp_path, SliceThickness=5)
    scan = assert_clean(tmp_path, block)
    assert (scan.tracer, scan.tracer_source, scan.dose_mbq, scan.uptake_minutes) == ("fbb", "header", 300, 90)
    assert (scan.patient.name, scan.patient.id) == (PATIENT_NAME, PATIENT_ID)
    assert set(map(str, paths)) == set(scan.dicom_files)
    assert PATIENT_ID not in repr(scan)


def test_slopes_near_zero_and_intercepts_are_applied(block, tmp_path):
    write_dicom_series(scaled(block, 1e-8), tmp_path / "small")
    assert_clean(tmp_path / "small", scaled(block, 1e-8))
    write_dicom_series(block, tmp_path / "offset", RescaleIntercept=50)
    assert_clean(tmp_path / "offset", Volume(block.data + 50, block.affine))


def test_the_corrected_pet_is_picked_from_a_whole_study(block, tmp_path):
    write_study(block, tmp_path)
    assert_clean(tmp_path, block)


def test_a_zipped_study_is_read_in_place_and_its_instances_stay_reachable(block, tmp_path):
    paths = write_study(block, tmp_path / "study")
    expected = {pydicom.dcmread(path).SOPInstanceUID for path in paths}
    archive = shutil.make_archive(str(tmp_path / "study"), "zip", tmp_path / "study")
    shutil.rmtree(tmp_path / "study")
    scan = pickle.loads(pickle.dumps(assert_clean(archive, block)))
    assert {header.SOPInstanceUID for header in source_headers(scan)} == expected
    assert_clean(tmp_path, block)
    assert [path.name for path in tmp_path.iterdir()] == ["study.zip"]


def test_a_zip_without_dicom_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../a.nii", b"0" * 500)
    with pytest.raises(RefusedError, match="Unpack it"):
        read_scan(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("field", "value", "message"), [("flag_bits", 1, "password"), ("compress_type", 9, "compression")]
)
def test_a_zip_that_python_cannot_unpack_is_refused_by_cause(tmp_path, field, value, message):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("slice", b"0")
        setattr(archive.getinfo("slice"), field, value)
    with pytest.raises(RefusedError, match=message):
        read_scan(tmp_path / "a.zip")


def test_a_disc_is_read_by_its_folder_or_its_dicomdir(block, tmp_path):
    disc = FileSet()
    for path in write_dicom_series(block, tmp_path / "loose"):
        disc.add(path)
    disc.write(tmp_path / "disc")
    assert_clean(tmp_path / "disc", block)
    assert_clean(tmp_path / "disc" / "DICOMDIR", block)


def test_one_file_stands_for_its_own_series(block, tmp_path):
    paths = write_dicom_series(block, tmp_path)
    others = write_dicom_series(scaled(block, 2), tmp_path, SeriesDescription="smooth")
    ct = write_dicom_series(block, tmp_path, Modality="CT")
    assert_clean(paths[3].rename(tmp_path / "IM3.img"), block)
    assert_clean(others[0], scaled(block, 2))
    with pytest.raises(RefusedError, match="it is a CT"):
        read_scan(ct[0])


@pytest.mark.parametrize(
    "syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
)
@pytest.mark.parametrize("multi_frame", [False, True])
def test_transfer_syntaxes_give_the_same_image(block, tmp_path, syntax, multi_frame):
    datasets = [enhanced(pet_slices(block)[::-1])] if multi_frame else pet_slices(block)
    for dataset in datasets:
        if syntax.is_compressed:
            dataset.compress(syntax)
        dataset.file_meta.TransferSyntaxUID = syntax
    save(datasets, tmp_path)
    assert_clean(tmp_path, block)


def test_jpeg_2000_gives_the_same_image(block, tmp_path):
    datasets = pet_slices(block, PixelRepresentation=0)
    for dataset in datasets:
        Image.fromarray(dataset.pixel_array).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
        dataset.add_new("PixelData", "OB", pydicom.encaps.encapsulate([stream.getvalue()]))
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    save(datasets, tmp_path)
    assert_clean(tmp_path, block)


@pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="needs dcmtk")
@pytest.mark.parametrize("command", [["dcmcjpeg", "+e1"], ["dcmcjpeg", "+el"], ["dcmconv", "+tb"]])
def test_lossless_jpeg_and_big_endian_from_dcmtk_give_the_same_image(block, tmp_path, command):
    signed = Volume(block.data - 1000, block.affine)
    for path in write_dicom_series(signed, tmp_path / "classic") + save(
        [enhanced(pet_slices(signed))], tmp_path / "one"
    ):
        subprocess.run([*command, path, path], check=True)
    assert_clean(tmp_path / "classic", signed)
    assert_clean(tmp_path / "one", signed)


def test_files_without_a_preamble_are_read(block, tmp_path):
    for number, dataset in enumerate(pet_slices(block)):
        del dataset.file_meta
        pydicom.dcmwrite(tmp_path / str(number), dataset, implicit_vr=True, little_endian=True)
    assert_clean(tmp_path, block)


def test_a_compression_that_cannot_be_read_is_named(block, tmp_path):
    datasets = pet_slices(block)
    for dataset in datasets:
        dataset.compress(uid.RLELossless)
        dataset.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    save(datasets, tmp_path)
    with pytest.raises(RefusedError, match=r"compression that cannot be read \(MPEG2"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("tags", "doubt"), [({"LossyImageCompression": "01"}, "lossy"), ({"RescaleSlope": None}, "slope")]
)
def test_lossy_compression_and_lost_slopes_are_doubts(block, tmp_path, tags, doubt):
    write_dicom_series(block, tmp_path, **tags)
    assert doubt in read_scan(tmp_path).doubts[0]


def test_duplicates_count_once_also_under_a_new_uid(block, tmp_path):
    datasets = pet_slices(block)
    save(datasets, tmp_path)
    save(datasets[:4], tmp_path / "copy")
    renamed = copy.deepcopy(datasets[6])
    renamed.SOPInstanceUID = uid.generate_uid()
    save([renamed], tmp_path)
    assert assert_clean(tmp_path, block).identity.frames == 1


def test_a_series_sent_twice_is_one_scan(block, tmp_path):
    write_dicom_series(block, tmp_path / "a", SeriesInstanceUID="2.25.7")
    write_dicom_series(block, tmp_path / "b", SeriesInstanceUID="2.25.7")
    assert assert_clean(tmp_path, block).identity.frames == 1


def test_a_time_on_every_slice_makes_no_frames(block, tmp_path):
    datasets = pet_slices(block)
    for index, dataset in enumerate(datasets):
        dataset.AcquisitionTime = f"11{30 + index}00"
    save(datasets, tmp_path)
    assert assert_clean(tmp_path, block).identity.frames == 1


@pytest.mark.parametrize(
    ("kept", "message"), [([0, 1, 2, 3, 5, 6, 7, 8], "Slices are missing"), ([4], "2D"), ([3, 4, 5], "few slices")]
)
def test_a_gap_or_a_few_slices_are_refused(block, tmp_path, kept, message):
    save([pet_slices(block, SeriesInstanceUID="2.25.7")[index] for index in kept], tmp_path)
    with pytest.raises(RefusedError, match=message):
        read_scan(tmp_path)


def test_slices_lost_at_one_end_are_a_doubt(block, tmp_path):
    write_dicom_series(block, tmp_path)[-1].unlink()
    assert "announces 9 slices and 8 are here" in read_scan(tmp_path).doubts[0]


def test_several_candidates_are_listed_without_patient_details(block, tmp_path):
    write_dicom_series(block, tmp_path, SeriesNumber=4, SeriesDescription=f"QUILLON {PATIENT_ID} 3mm")
    write_dicom_series(scaled(block, 2), tmp_path, SeriesNumber=5, SeriesInstanceUID="2.25.5")
    with pytest.raises(SeriesChoiceError, match=r"2 PET scans.*--series.*\[1\] series number 4.*\[2\]") as refusal:
        read_scan(tmp_path)
    assert not any(detail in str(refusal.value).lower() for detail in ("quillon", "zx-", "1950", "2024031"))
    assert_clean(tmp_path, block, series=refusal.value.choices[0].series)
    assert_clean(tmp_path, scaled(block, 2), series="2")
    assert_clean(tmp_path, scaled(block, 2), series="2.25.5")
    with pytest.raises(RefusedError, match="no series '3'"):
        read_scan(tmp_path, series="3")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        (
            {"SeriesDescription": "3 mm", "SeriesType": "DYNAMIC"},
            {"SeriesDescription": "5 mm", "SeriesType": "DYNAMIC"},
        ),
        ({"duration_minutes": 20}, {"start_minutes": 100, "duration_minutes": 10}),
        ({"SeriesDate": "20230101"}, {"SeriesDate": "20240101", "start_minutes": 110}),
        ({"ConvolutionKernel": "Gauss3"}, {"ConvolutionKernel": "Gauss5", "start_minutes": 110}),
    ],
)
def test_other_reconstructions_and_other_days_are_not_averaged_as_frames(block, tmp_path, first, second):
    write_dicom_series(block, tmp_path, **first)
    write_dicom_series(scaled(block, 2), tmp_path, **second)
    with pytest.raises(SeriesChoiceError):
        read_scan(tmp_path)


def test_a_second_patient_needs_a_choice_even_with_one_pet(block, tmp_path):
    write_dicom_series(block, tmp_path)
    write_dicom_series(block, tmp_path, Modality="CT", PatientID="other")
    with pytest.raises(SeriesChoiceError, match="2 patients"):
        read_scan(tmp_path)
    assert_clean(tmp_path, block, series="1")


def test_the_amyloid_scan_is_picked_over_an_fdg_scan(block, tmp_path):
    write_dicom_series(block, tmp_path)
    write_dicom_series(scaled(block, 2), tmp_path, tracer="FDG", StudyInstanceUID="2.25.9")
    assert_clean(tmp_path, block)


def test_malformed_patient_tags_reach_no_warning_and_no_log(block, tmp_path, caplog, recwarn):
    for path in write_dicom_series(block, tmp_path):
        path.write_bytes(path.read_bytes().replace(b"19500607", b"Quillon!").replace(b"Phantom^", b"\xff\xfe=a=b=^"))
    read_scan(tmp_path)
    assert "Quillon" not in caplog.text
    assert not recwarn.list


def test_series_that_an_anonymiser_gave_one_uid_stay_apart(block, tmp_path):
    write_dicom_series(block, tmp_path, SeriesInstanceUID="2.25.7")
    write_dicom_series(scaled(block, 2), tmp_path, SeriesInstanceUID="2.25.7", CorrectedImage=["DECY"])
    write_dicom_series(scaled(block, 3), tmp_path, SeriesInstanceUID="2.25.7", Modality="CT")
    assert_clean(tmp_path, block)


def test_a_malformed_slope_is_never_taken_for_one(block, tmp_path):
    path = write_dicom_series(block, tmp_path)[4]
    slope = pydicom.dcmread(path).RescaleSlope.original_string.encode()
    path.write_bytes(path.read_bytes().replace(slope, slope.replace(b".", b",")))
    with pytest.raises(RefusedError):
        read_scan(tmp_path)


def test_a_cohort_in_one_folder_is_listed_once_and_again_after_a_change(block, tmp_path, monkeypatch):
    listings = []
    monkeypatch.setattr(opening, "_COHORT_FILES", 10)
    monkeypatch.setattr(opening, "list_series", lambda *inputs: listings.append(inputs) or list_series(*inputs))
    for factor in (1, 2):
        write_dicom_series(scaled(block, factor), tmp_path, SeriesInstanceUID=f"2.25.{factor}", PatientID=str(factor))
    for factor in (1, 2):
        assert_clean(tmp_path, scaled(block, factor), series=f"2.25.{factor}")
    assert len(listings) == 1
    write_dicom_series(scaled(block, 3), tmp_path, SeriesInstanceUID="2.25.3", PatientID="3")
    assert_clean(tmp_path, scaled(block, 3), series="2.25.3")
