import shutil

import SimpleITK as sitk

from bapl.reading import find_scans, read_scan, source_files
from support.dicom_series import pet_slices, save, write_dicom_series
from support.itk_images import to_itk
from support.scan_files import assert_same_image, scaled, write_nifti


def names(folder):
    return [scan.path.relative_to(folder).as_posix() for scan in find_scans(folder)]


def test_each_scan_in_a_tree_is_listed_once(block, tmp_path):
    for name in ("a/scan.nii.gz", "b/scan.nii.gz", "b/pair.hdr", ".hidden/x.nii", "scan-bapl-2/mni-suvr.nii.gz"):
        write_nifti(block, tmp_path / name, {})
    for name in ("scan-bapl-2/result.json", "a/._scan.nii.gz", "a/notes.txt", "a/drawn.seg.nrrd"):
        (tmp_path / name).write_text("{}")
    write_dicom_series(block, tmp_path / "c/pet")
    write_dicom_series(block, tmp_path / "c/ct", Modality="CT")
    write_dicom_series(block, tmp_path / "c/nac", CorrectedImage=["DECY"])
    shutil.make_archive(str(tmp_path / "d"), "zip", tmp_path / "c")
    shutil.make_archive(str(tmp_path / "letters"), "zip", tmp_path / "scan-bapl-2")
    assert names(tmp_path) == ["a/scan.nii.gz", "b/pair.hdr", "b/scan.nii.gz", "c/pet", "d.zip"]
    for found in find_scans(tmp_path):
        assert found.series is None
        assert_same_image(read_scan(found.path).volume, block)


def test_only_the_raw_pet_of_a_bids_dataset_is_listed(block, tmp_path):
    pets = ["sub-1/pet/sub-1_pet.nii.gz", "sub-2/ses-a/pet/sub-2_ses-a_trc-FBB_pet.nii"]
    others = ["sub-1/anat/sub-1_T1w.nii.gz", "sub-2/ses-a/anat/sub-2_ses-a_T1w.nii", "sourcedata/scan.nii"]
    for name in [*pets, *others, "derivatives/fit/sub-1/pet/sub-1_pet.nii.gz"]:
        write_nifti(block, tmp_path / name)
    (tmp_path / "dataset_description.json").write_text("{}")
    assert names(tmp_path) == pets
    assert names(tmp_path / "sub-1") == ["pet/sub-1_pet.nii.gz"]


def test_scans_that_share_a_folder_or_a_zip_are_told_apart_by_series(block, tmp_path):
    write_dicom_series(block, tmp_path / "mixed", SeriesInstanceUID="2.25.1")
    write_dicom_series(scaled(block, 2), tmp_path / "mixed", SeriesInstanceUID="2.25.2", PatientID="other")
    shutil.make_archive(str(tmp_path / "mixed"), "zip", tmp_path / "mixed")
    found = find_scans(tmp_path)
    assert [scan.series for scan in found] == ["2.25.1", "2.25.2"] * 2
    for scan in found:
        assert_same_image(read_scan(scan.path, series=scan.series).volume, scaled(block, int(scan.series[-1])))


def test_frames_in_folders_of_their_own_are_one_scan(block, tmp_path):
    for start in (90, 100):
        write_dicom_series(block, tmp_path / "study" / str(start), start_minutes=start, duration_minutes=10)
    assert names(tmp_path) == ["study"]


def test_what_will_be_refused_is_listed_too(block, tmp_path):
    write_dicom_series(block, tmp_path / "ct-only", Modality="CT", StudyInstanceUID="2.25.8")
    save(pet_slices(block)[::2], tmp_path / "gaps")
    (tmp_path / "broken.zip").write_bytes(b"PK")
    assert names(tmp_path) == ["broken.zip", "ct-only", "gaps"]


def test_a_link_back_to_a_parent_is_walked_once(block, tmp_path):
    write_nifti(block, tmp_path / "a" / "scan.nii")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a/scan.nii"]


def test_the_files_behind_a_scan_are_known(block, tmp_path):
    write_nifti(block, tmp_path / "pair.hdr", {})
    sitk.WriteImage(to_itk(block), str(tmp_path / "detached.mhd"))
    slices = write_dicom_series(block, tmp_path / "dicom")
    assert [path.name for path in source_files(tmp_path / "pair.hdr")] == ["pair.hdr", "pair.img", "pair.json"]
    assert [path.name for path in source_files(tmp_path / "detached.mhd")] == ["detached.mhd", "detached.raw"]
    assert source_files(tmp_path / "dicom") == source_files(slices[0]) == sorted(slices)
