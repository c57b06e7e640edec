import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK

from bapl.errors import BaplError
from bapl.parallel import Finished
from bapl.pipeline import normalise
from bapl.reading import read_scan
from bapl_train.cohort import LabelledScan, cache, preparation, prepare
from bapl_train.simulation import simulate_subject


def label(path, grade, subject):
    return LabelledScan(path, grade, subject, path.name, f"place of {path.name}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name, seed in (("a", 1), ("b", 2)):
        volume = simulate_subject(seed, 1).volume
        nibabel.Nifti1Image(volume.data, volume.affine).to_filename(folder / f"{name}.nii")
    nibabel.Nifti1Image(0.037 * volume.data[2:], volume.affine, dtype=np.int16).to_filename(folder / "b-rescaled.nii")
    SimpleITK.WriteImage(SimpleITK.ReadImage(folder / "b.nii"), folder / "b.nrrd")
    noise = np.random.default_rng(0).random((64, 64, 50), np.float32)
    nibabel.Nifti1Image(noise, np.diag([4, 4, 4, 1])).to_filename(folder / "noise.nii")
    (folder / "damaged.nii").write_bytes((folder / "a.nii").read_bytes()[:5000])
    return folder


@pytest.fixture(scope="module")
def labels(folder):
    subjects = {"a.nii": "A", "b.nii": "B", "b.nrrd": "C", "b-rescaled.nii": "D", "noise.nii": "N", "damaged.nii": "X"}
    return [label(folder / name, 1, subject) for name, subject in subjects.items()]


@pytest.fixture(scope="module")
def cohort(folder, labels):
    return prepare(labels, folder / "cache", workers=1)


@pytest.fixture
def work_done(monkeypatch):
    """The names of the scans that were sent to a worker."""
    names, run_jobs = [], preparation.run_jobs

    def watched(function, jobs, **options):
        names.extend(job.name for job in jobs)
        return run_jobs(function, jobs, **options)

    monkeypatch.setattr(preparation, "run_jobs", watched)
    return names


def test_a_prepared_scan_is_what_scoring_sees(folder, cohort):
    scored = normalise(read_scan(folder / "a.nii")).measurement
    prepared = cohort.scans[0]
    assert (prepared.tracer, prepared.suvr) == ("fbb", pytest.approx(scored.suvr, abs=1e-4))
    assert [region.score for region in prepared.regions] == [region.score for region in scored.regions]
    assert isinstance(prepared.suvr_image().data, np.memmap)
    assert np.allclose(prepared.suvr_image().data, scored.suvr_image.data, rtol=1e-3, atol=1e-3)


def test_refused_scans_and_copies_in_any_form_are_listed_and_left_out(cohort):
    assert [scan.name for scan in cohort.scans] == ["a.nii", "b.nii"]
    reasons = {scan.name: scan.reason for scan in cohort.left_out}
    assert reasons.pop("b.nrrd") == reasons.pop("b-rescaled.nii") == "It is the same scan as place of b.nii."
    assert set(reasons) == {"noise.nii", "damaged.nii"}
    assert all(reasons.values())


def test_subjects_that_share_a_scan_become_one(folder, cohort):
    listed = [label(folder / "b.nii", 1, "B"), label(folder / "b.nrrd", 1, "A"), label(folder / "a.nii", 1, "A")]
    first, second = prepare(listed, folder / "cache").scans
    assert first.subject == second.subject


def test_a_converted_copy_with_another_grade_is_a_problem(folder, cohort):
    with pytest.raises(BaplError, match=r"b-rescaled.nii: this is the same scan as .*b.nii.* 2 here and 1 there"):
        prepare([label(folder / "b.nii", 1, "B"), label(folder / "b-rescaled.nii", 2, "C")], folder / "cache")


def test_a_copied_file_with_another_grade_is_found_before_any_registration(folder, tmp_path, work_done):
    copy = shutil.copy(folder / "a.nii", tmp_path / "copy.nii")
    with pytest.raises(BaplError, match="same scan"):
        prepare([label(folder / "a.nii", 1, "A"), label(copy, 3, "B")], tmp_path / "cache")
    assert work_done == []


def test_the_cache_follows_content_and_not_names(folder, cohort, tmp_path, work_done):
    for source, expected in zip(("a.nii", "b.nii"), cohort.scans, strict=True):
        shutil.copy(folder / source, tmp_path / "scan.nii")
        [scan] = prepare([label(tmp_path / "scan.nii", 3, "Z")], folder / "cache").scans
        assert scan == replace(expected, name="scan.nii", grade=3, subject="Z")
    assert work_done == []


def test_only_a_damaged_entry_is_done_again(folder, labels, cohort, tmp_path, work_done):
    copy = shutil.copytree(folder / "cache", tmp_path / "cache")
    image = copy / cohort.scans[1].image_path.name
    image.write_bytes(image.read_bytes()[:1000])
    prepare(labels[:2], copy, workers=1)
    assert work_done == ["b.nii"]
    assert image.read_bytes() == cohort.scans[1].image_path.read_bytes()


def test_a_new_sidecar_is_noticed(folder, cohort, tmp_path):
    shutil.copy(folder / "a.nii", tmp_path)
    (tmp_path / "a.json").write_text('{"TracerName": "FDG"}')
    [refused] = prepare([label(tmp_path / "a.nii", 1, "A")], folder / "cache", workers=1).left_out
    assert "FDG" in refused.reason


def test_other_preprocessing_finds_nothing_in_the_cache(folder, labels, cohort):
    store, files = cache.Cache.open(folder / "cache"), cache.digest_of_files(labels[0].path)
    changed = replace(store, normalising="another template")
    assert store.follow(labels[0], files) == store.key(cohort.scans[0].sha256, "fbb")
    assert changed.follow(labels[0], files) is None
    assert changed.entry(changed.key(cohort.scans[0].sha256, "fbb")) is None


@pytest.mark.parametrize("pattern", [*cache._READING, *cache._NORMALISING])
def test_the_files_that_decide_preprocessing_exist(pattern):
    assert cache._package_digest((pattern,)) != cache._package_digest(())


@pytest.mark.parametrize(
    ("name", "counts"),
    [("data/step.safetensors", True), ("data/step/weights.onnx", True), ("data/models/site/model.json", False)],
)
def test_new_bundled_data_counts_as_preprocessing_unless_it_is_a_model(tmp_path, monkeypatch, name, counts):
    monkeypatch.setattr(cache.bapl, "__file__", str(tmp_path / "__init__.py"))
    digest = cache._package_digest.__wrapped__
    before = digest(cache._NORMALISING)
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).touch()
    assert (digest(cache._NORMALISING) != before) == counts


def test_folders_and_headers_that_lead_to_other_voxels_are_not_taken_for_copies(folder, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "scan.nrrd").write_text("NRRD0004\ndata file: voxels.raw\n")
        shutil.copy(folder / f"{name}.nii", tmp_path / name / "voxels.raw")
    assert cache.digest_of_files(tmp_path / "a") != cache.digest_of_files(tmp_path / "b")
    assert cache.digest_of_files(tmp_path / "a" / "scan.nrrd") is None


def test_an_unforeseen_error_costs_one_scan_and_a_full_disk_stops_the_run(labels, tmp_path, monkeypatch):
    def failing_with(error):
        monkeypatch.setattr(
            preparation, "run_jobs", lambda _, jobs, **options: (Finished(job, None, error) for job in jobs)
        )
        return prepare(labels[:1], tmp_path)

    assert failing_with(KeyError("Kim")).left_out[0].reason == "The program failed on it (KeyError)."
    with pytest.raises(OSError, match="No space"):
        failing_with(OSError("No space left on device"))
