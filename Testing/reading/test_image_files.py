import gzip
import io
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel import ecat

from bapl.errors import BaplError, RefusedError
from bapl.reading import nifti, read_frames, read_scan, source_name
from bapl.volume import Volume
from support.itk_images import from_itk, to_itk
from support.scan_files import assert_same_image, scaled, stacked, write_ecat, write_nifti

NAMES = ["a.nii", "a.nii.gz", "a.hdr", "a.img", "a.img.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]


def write(volume, path):
    if path.suffix in (".nrrd", ".nhdr", ".mha", ".mhd"):
        sitk.WriteImage(to_itk(volume), str(path), useCompression=True)
        return path
    return write_nifti(volume, path)


def sides_unknown(scan):
    return any("Left and right are unknown" in doubt for doubt in scan.doubts)


@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_image_and_digest(block, tmp_path, name):
    folder = tmp_path / "환자 검사 é 北京"
    folder.mkdir()
    scan = read_scan(write(block, folder / name), tracer="fbb")
    assert_same_image(scan.volume, block, tolerance=0)
    assert scan.volume.data.dtype == np.float32
    assert scan.doubts == ()
    assert scan.identity.name == name
    assert scan.identity.sha256 == read_scan(block).identity.sha256


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr", "a.nrrd", "a.mha"])
def test_upper_case_extensions_are_read(block, tmp_path, name):
    write(block, tmp_path / name)
    (tmp_path / "a.json").write_text('{"TracerName": "PiB"}')
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    scan = read_scan(tmp_path / name.upper())
    assert_same_image(scan.volume, block)
    assert scan.tracer == "pib"


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("stored", ["u1", "<i2", ">i2", "<i4", ">f4", "<f8"])
def test_stored_types_and_byte_orders_read_as_nibabel_reads_them(block, tmp_path, kind, stored):
    header = kind.header_class(endianness=">" if stored[0] == ">" else "<")
    header.set_data_dtype(stored)
    nibabel.save(kind(block.data, block.affine, header), tmp_path / "a.nii.gz")
    expected = nibabel.load(tmp_path / "a.nii.gz").get_fdata().astype(np.float32)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.nii.gz").volume.data, expected)


@pytest.mark.parametrize(("written", "named"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii")])
def test_a_nifti_whose_name_misstates_its_compression_is_read(block, tmp_path, written, named):
    assert_same_image(read_scan(write_nifti(block, tmp_path / written).rename(tmp_path / named)).volume, block)


def test_images_in_memory_give_the_files_digest_and_are_left_unchanged(block, tmp_path):
    image = nibabel.Nifti1Image(block.data, block.affine, dtype=np.int16)
    nibabel.save(image, path := tmp_path / "a.nii.gz")
    sources = [path, str(path), nibabel.load(path), sitk.ReadImage(str(path)), from_itk(sitk.ReadImage(str(path)))]
    assert len({read_scan(source).identity.sha256 for source in sources}) == 1
    with_gap = block.data.copy()
    with_gap[0, 0, 0] = np.nan
    assert read_scan(Volume(with_gap, block.affine)).volume.data[0, 0, 0] == 0
    assert np.isnan(with_gap[0, 0, 0])


def test_a_loaded_nibabel_image_keeps_its_name_and_sidecar(block, tmp_path):
    image = nibabel.load(write_nifti(block, tmp_path / "a.nii", {"TracerName": "flutemetamol"}))
    assert (source_name(image), read_scan(image).tracer) == ("a.nii", "fmm")


def test_an_object_that_is_no_image_is_an_error():
    with pytest.raises(BaplError, match="ndarray cannot be scored"):
        read_scan(np.ones((9, 9, 9)))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha", "sequence.seq.nrrd"])
def test_all_frames_of_a_4d_file_are_averaged(head, tmp_path, name):
    frames = [scaled(head, 0.8), scaled(head, 1.2)]
    if name.endswith(".gz"):
        write_nifti(stacked(frames), tmp_path / name)
    else:
        join = sitk.Compose if ".seq" in name else sitk.JoinSeries
        sitk.WriteImage(join([to_itk(frame) for frame in frames]), str(tmp_path / name))
    scan = read_scan(tmp_path / name, tracer="fbb")
    assert_same_image(scan.volume, head)
    assert (scan.identity.frames, scan.identity.frames_used) == (2, 2)
    assert sides_unknown(scan) == (name == "a.nrrd")  # ITK names no anatomical space in a 4D NRRD
    assert_same_image(list(read_frames(tmp_path / name))[1], frames[1])


@pytest.mark.parametrize(("unit", "size"), [("meter", 1e-3), ("micron", 1e3)])
def test_spatial_units_become_millimetres(block, tmp_path, unit, size):
    image = nibabel.Nifti1Image(block.data, np.diag([size, size, size, 1]) @ block.affine)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, tmp_path / "a.nii")
    assert_same_image(read_scan(tmp_path / "a.nii").volume, block)
    assert_same_image(read_scan(image).volume, block)


@pytest.mark.parametrize(
    ("sform", "qform", "doubted"),
    [
        ("right", None, False),
        (None, "right", False),
        ("right", "shifted", False),
        ("zero", "right", False),
        ("right", "mirrored", True),
    ],
)
def test_the_sform_leads_and_a_mirrored_qform_is_a_doubt(block, tmp_path, sform, qform, doubted):
    affines = {"right": block.affine, "mirrored": np.diag([-1, 1, 1, 1]) @ block.affine, None: None}
    affines |= {"shifted": block.affine + np.eye(4, k=3) * 30, "zero": np.zeros((4, 4))}
    image = nibabel.Nifti1Image(block.data, None)
    image.header.set_sform(affines[sform])
    image.header.set_qform(affines[qform])
    nibabel.save(image, tmp_path / "a.nii")
    scan = read_scan(tmp_path / "a.nii")
    assert_same_image(scan.volume, block)
    assert sides_unknown(scan) == doubted


def test_files_without_an_orientation_leave_left_and_right_in_doubt(block, tmp_path):
    nibabel.save(nibabel.Nifti1Image(block.data, None), tmp_path / "bare.nii")
    nibabel.save(nibabel.AnalyzeImage(block.data, np.diag([-2, 2, 3, 1])), tmp_path / "analyze.hdr")
    voxels = block.data.tobytes(order="F")
    (tmp_path / "bare.nrrd").write_bytes(
        b"NRRD0004\ntype: float\ndimension: 3\nsizes: 12 10 9\nspacings: 2 2 3\nendian: little\nencoding: raw\n\n"
        + voxels
    )
    (tmp_path / "bare.mha").write_bytes(
        b"NDims = 3\nDimSize = 12 10 9\nElementSpacing = 2 2 3\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
        + voxels
    )
    in_memory = [sitk.ReadImage(str(tmp_path / name)) for name in ("bare.nii", "analyze.hdr")]
    in_memory += [nibabel.load(tmp_path / name) for name in ("bare.nii", "analyze.hdr")]
    for source in [*(tmp_path / name for name in ("bare.nii", "analyze.img", "bare.nrrd", "bare.mha")), *in_memory]:
        scan = read_scan(source)
        assert sides_unknown(scan)
        np.testing.assert_array_equal(scan.volume.data, block.data)


def test_spms_mat_file_orients_an_analyze_image(block, tmp_path):
    nibabel.Spm2AnalyzeImage(block.data, block.affine).to_filename(tmp_path / "a.img")
    scan = read_scan(tmp_path / "a.hdr", tracer="fbb")
    assert_same_image(scan.volume, block)
    assert (scan.identity.format, scan.doubts) == ("Analyze", ())


def test_ecat_gives_its_late_frames_and_tracer_and_doubts_the_sides(head, tmp_path):
    early = Volume(np.sqrt(head.data.clip(0)), head.affine)
    frames = [early, scaled(head, 0.9), scaled(head, 1.1)]
    path = write_ecat(frames, tmp_path / "a.v", start_minutes=(0, 90, 100), duration_minutes=10)
    scan = read_scan(path)
    np.testing.assert_allclose(scan.volume.data, head.data, atol=1e-4 * head.data.max())
    np.testing.assert_allclose(scan.volume.affine[:3, :3], np.diag(head.spacing), atol=1e-4)
    assert (scan.tracer_source, scan.uptake_minutes, scan.identity.frames_used) == ("header", 90, 2)
    assert sides_unknown(scan)
    assert read_scan(ecat.load(path)).identity.sha256 == scan.identity.sha256


def test_ecat_keeps_negative_values_and_refuses_an_uncorrected_scan(block, tmp_path):
    signed = Volume(block.data - 500, block.affine)
    np.testing.assert_allclose(read_scan(write_ecat([signed], tmp_path / "a.v")).volume.data, signed.data, atol=0.2)
    with pytest.raises(RefusedError, match="not corrected for attenuation"):
        read_scan(write_ecat([block], tmp_path / "b.v", corrections=0b1))


def test_a_folder_with_one_image_is_that_image(block, tmp_path):
    write_nifti(block, tmp_path / "pet" / "a.nii")
    assert_same_image(read_scan(tmp_path).volume, block)
    write_nifti(block, tmp_path / "b.nii")
    with pytest.raises(RefusedError, match="2 image files"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        (np.zeros((9, 9, 9), np.float32), "empty"),
        (np.full((9, 9, 9), 7, np.int16), "empty"),
        (np.full((9, 9, 9), np.nan), "empty"),
        (np.eye(64, dtype=np.float32), "2D"),
        (np.ones((64, 64, 1, 30), np.float32), "2D"),
        (np.ones((9, 9, 9, 2, 3), np.float32), "more dimensions"),
        (np.ones((9, 9, 9), np.complex64), "not PET values"),
        (np.ones((9, 9, 9), [("R", "u1"), ("G", "u1"), ("B", "u1")]), "colours"),
    ],
)
def test_images_that_cannot_be_a_scan_are_refused(tmp_path, voxels, message):
    volume = Volume(voxels, np.diag([2, 2, 2, 1.0]))
    for source in (volume, write_nifti(volume, tmp_path / "a.nii")):
        with pytest.raises(RefusedError, match=message):
            read_scan(source)


def test_paths_that_hold_no_scan_are_refused_by_cause(block, tmp_path):
    write_nifti(block, tmp_path / "half.hdr")
    (tmp_path / "half.img").rename(tmp_path / "other.img")
    (tmp_path / "report.pdf").write_bytes(b"%PDF-1.7")
    (tmp_path / "zero.nii.gz").touch()
    (tmp_path / "text.nii.gz").write_bytes(gzip.compress(b"not an image" * 100))
    (tmp_path / "nothing").mkdir()
    write_nifti(Volume(block.data, np.diag([900, 900, 900, 1.0])), tmp_path / "huge.nii")
    causes = {"absent.nii": "no such file", "half.hdr": "Half of the image", "other.img": "Half of the image"}
    causes |= {"report.pdf": "not in a format", "zero.nii.gz": "damaged", "text.nii.gz": "damaged"}
    causes |= {"nothing": "no DICOM images and no image file", "huge.nii": "impossible voxel size"}
    for name, cause in causes.items():
        with pytest.raises(RefusedError, match=cause):
            read_scan(tmp_path / name)


def test_nifti_input_loads_neither_simpleitk_nor_pydicom(block, tmp_path):
    code = "import sys, bapl.reading as r; r.read_scan(sys.argv[1]); print({'SimpleITK', 'pydicom'} & set(sys.modules))"
    path = write_nifti(block, tmp_path / "a.nii.gz")
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "set()"


def test_a_compressed_nifti_is_inflated_once(tmp_path, monkeypatch):
    noise = Volume(np.random.default_rng(0).random((128, 128, 64), np.float32), np.diag([2, 2, 2, 1.0]))
    path, inflated = write_nifti(noise, tmp_path / "a.nii.gz"), []

    class Counted(io.FileIO):
        def readinto(self, buffer):
            inflated.append(super().readinto(buffer))
            return inflated[-1]

    monkeypatch.setattr(
        nifti.igzip, "open", lambda path, mode: nifti.igzip.IGzipFile(fileobj=io.BufferedReader(Counted(path)))
    )
    read_scan(path)
    assert path.stat().st_size <= sum(inflated) < 1.9 * path.stat().st_size
