import gzip
import struct
import zipfile

import nibabel
import pytest
from pydicom.uid import DeflatedExplicitVRLittleEndian

from bapl.errors import RefusedError
from bapl.reading import limits, read_scan
from bapl.reading.dicom import listing
from support.dicom_series import pet_slices, save, write_dicom_series
from support.scan_files import write_ecat


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2000, 2000, 2000), "voxels a frame"),
        ((64, 64, 64, 1001), "too many frames"),
        ((512, 512, 512, 99), "GB unpacked"),
    ],
)
def test_an_oversized_image_is_refused_from_its_header_alone(tmp_path, shape, message):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock))
    sizes = " ".join(map(str, shape))
    (tmp_path / "a.nrrd").write_text(
        f"NRRD0004\ntype: float\ndimension: {len(shape)}\nsizes: {sizes}\nendian: little\nencoding: gzip\n\n"
    )
    (tmp_path / "a.mha").write_text(
        f"NDims = {len(shape)}\nDimSize = {sizes}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    for path in tmp_path.iterdir():
        with pytest.raises(RefusedError, match=message):
            read_scan(path)


@pytest.mark.parametrize(
    ("tags", "message"),
    [({"Rows": 60_000, "Columns": 60_000}, "voxels a frame"), ({"NumberOfTimeSlices": 1001}, "too many frames")],
)
def test_an_oversized_series_is_refused_from_one_file(block, tmp_path, tags, message):
    save(pet_slices(block, **tags)[:1], tmp_path)
    with pytest.raises(RefusedError, match=message):
        read_scan(tmp_path)


def test_too_many_files_are_refused_in_a_folder_and_in_a_zip(block, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in write_dicom_series(block, tmp_path / "dicom"):
            archive.write(path, path.name)
    monkeypatch.setattr(limits, "MAX_FILES", 8)
    for name in ("a.zip", "dicom"):
        with pytest.raises(RefusedError, match="too many files"):
            read_scan(tmp_path / name)


def test_a_zip_that_unpacks_beyond_the_limit_is_refused_unopened(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("slice", b"0")
        archive.getinfo("slice").file_size = limits.MAX_UNPACKED_BYTES + 1
    with pytest.raises(RefusedError, match="GB unpacked"):
        read_scan(tmp_path / "a.zip")


def test_an_ecat_matrix_list_that_points_to_itself_is_refused(block, tmp_path):
    content = bytearray(write_ecat([block], tmp_path / "a.v").read_bytes())
    content[512:528] = content[1024:1040] = struct.pack(">4i", 30, 3, 0, 1)
    (tmp_path / "a.v").write_bytes(content)
    with pytest.raises(RefusedError, match="damaged"):
        read_scan(tmp_path / "a.v")


def test_a_deflated_file_that_unpacks_beyond_its_limit_is_refused(block, tmp_path, monkeypatch):
    dataset = pet_slices(block)[0]
    dataset.PixelData = bytes(3_000_000)
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    save([dataset], tmp_path)
    monkeypatch.setattr(listing, "MAX_DEFLATED_DICOM_BYTES", 1_000_000)
    with pytest.raises(RefusedError, match="GB unpacked"):
        read_scan(tmp_path)
