import json
import shutil
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

import bapl
from bapl.batch import list_sources, score_batch
from bapl.batch.store import Store
from bapl.calibration import Calibration, Fit
from bapl.errors import BaplError
from bapl.network import load_model
from bapl.reading import read_scan
from bapl.volume import Volume
from support.dicom_series import write_dicom_series

pytestmark = pytest.mark.usefixtures("scored_here")


def test_every_scan_gets_its_own_row_and_exports(tmp_path, copy_scan, rows_in):
    negative, positive = copy_scan(0, tmp_path / "a" / "pet.nii.gz"), copy_scan(1, tmp_path / "b" / "pet.nii.gz")
    (tmp_path / "=1+1.nii").write_text("not an image")
    out = tmp_path / "out"
    batch = score_batch([tmp_path, negative], out, tracer="fbb", exports=True)
    refused, first, second = rows_in(out)
    assert [row["scan"] for row in (refused, first, second)] == ["'=1+1.nii", "a/pet.nii.gz", "b/pet.nii.gz"]
    assert (refused["status"], refused["bapl"], refused["centiloid"]) == ("refused", "", "")
    assert "damaged" in refused["reasons"]
    assert float(first["centiloid"]) < float(second["centiloid"])
    alone = bapl.score(positive, tracer="fbb")
    assert list(batch.records())[2].result == alone
    assert (float(second["suvr"]), int(second["score_frontal_left"])) == (alone.suvr, alone.regions[0].score)
    for row in (first, second):
        assert json.loads((out / row["exports"] / "result.json").read_bytes())["input"]["sha256"] == row["sha256"]

    shutil.rmtree(out / first["exports"])
    again = score_batch(tmp_path, out, tracer="fbb", exports=True)
    assert (len(again.sources), again.resumed, len(list((out / "exports").iterdir()))) == (3, 1, 3)


def test_a_table_gives_tracer_and_series_and_a_missing_file_is_refused(tmp_path, copy_scan, rows_in):
    copy_scan(1, tmp_path / "scans" / "a.nii.gz")
    (table := tmp_path / "list.csv").write_text("File;Tracer;Series\nscans\\a.nii.gz;Amyvid;\ngone;;2\n")
    score_batch(table, tmp_path / "out", tracer="fbb")
    assert [(row["tracer"], row["series"], row["status"] == "refused") for row in rows_in(tmp_path / "out")] == [
        ("fbp", "", False),
        ("", "2", True),
    ]


def test_a_bids_dataset_gives_its_pet_scans_alone(tmp_path):
    (tmp_path / "dataset_description.json").write_text("{}")
    for name in ("sub-1/pet/sub-1_pet", "sub-2/pet/sub-2_pet", "sub-1/anat/sub-1_T1w", "derivatives/x/sub-1_pet"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}.nii.gz").touch()
    assert [one.name for one in list_sources(tmp_path)] == ["sub-1/pet/sub-1_pet.nii.gz", "sub-2/pet/sub-2_pet.nii.gz"]


def test_a_shells_wildcard_gives_each_scan_once(tmp_path):
    for name in ("a.nii", "a.json", "a.hdr", "a.img", "b.hdr", "b.img", "b.mat", "notes.pdf"):
        (tmp_path / name).touch()
    volume = Volume(np.ones((8, 8, 8)), np.eye(4))
    frames = [write_dicom_series(volume, tmp_path, start_minutes=start, duration_minutes=5) for start in (90, 95)]
    other_patient = write_dicom_series(volume, tmp_path, PatientID="other")
    listed = {source.path for source in list_sources(tmp_path.iterdir())}
    assert {path.name for path in listed if path.suffix != ".dcm"} == {"a.nii", "a.hdr", "b.hdr", "notes.pdf"}
    assert len(listed & {*frames[0], *frames[1]}) == len(listed & {*other_patient}) == 1
    assert len(list_sources([tmp_path / "a.nii", tmp_path / "a.img"])) == 2


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("path,tracer\na.nii,FDG\n,pib\n", {}, "row 2: the tracer 'FDG'.*\n.*row 3: the path is missing"),
        ("path,tracer\na.nii,fbb\n./a.nii,pib\n", {}, "listed twice"),
        ("path\n", {}, "No scans"),
        ("path\na.nii\n", {"slab": "nose"}, "Unknown slab"),
        ("path\na.nii\n", {"tracer": "fdg"}, "Unknown tracer"),
        ("path\na.nii\n", {"calibration": "absent.json"}, "no calibration file"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, table, options, message):
    (tmp_path / "list.csv").write_text(table)
    with pytest.raises(BaplError, match=message):
        score_batch(tmp_path / "list.csv", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_only_what_changed_is_scored_again(tmp_path, copy_scan, scored_here, rows_in):
    scans, out = tmp_path / "scans", tmp_path / "out"
    for name in ("same", "voxels", "sidecar", "record"):
        copy_scan(0, scans / f"{name}.nii.gz")
    batch = score_batch(scans, out)
    copy_scan(1, scans / "voxels.nii.gz")
    (scans / "sidecar.json").write_text('{"TracerName": "PiB"}')
    (batch.store.state / f"{batch.sources[0].key}.json").write_bytes(b"\0")
    scored_here.clear()
    score_batch(scans, out)
    assert scored_here == ["record.nii.gz", "sidecar.nii.gz", "voxels.nii.gz"]
    record, same, sidecar, voxels = rows_in(out)
    assert (sidecar["tracer"], record["suvr"]) == ("pib", same["suvr"])
    assert voxels["sha256"] != same["sha256"]


def test_results_are_neither_mixed_nor_dropped_unasked(tmp_path, copy_scan, rows_in):
    scan, out = copy_scan(0, tmp_path / "a.nii.gz"), tmp_path / "out"
    model = shutil.copytree(load_model().folder, tmp_path / "model")
    Calibration({"fbb": Fit(1.0, 5.0, 0.99, 30, "2026-01-01")}, 1).save(calibration := tmp_path / "calibration.json")
    score_batch(scan, out, model=model)
    before = (out / "results.csv").read_bytes()
    for cause, value in {"tracer": "pib", "slab": "frontal", "calibration": calibration, "identify": True}.items():
        with pytest.raises(BaplError, match=rf"other settings \({cause}\)"):
            score_batch(scan, out, model=model, **{cause: value})
    with pytest.raises(BaplError, match="not among these"):
        score_batch(copy_scan(1, tmp_path / "b.nii.gz"), out, model=model)
    card = json.loads((model / "model.json").read_bytes())
    (model / "model.json").write_text(json.dumps({**card, "temperature": 7}))
    with pytest.raises(BaplError, match=r"other settings \(model\)"):
        score_batch(scan, out, model=model)
    assert (out / "results.csv").read_bytes() == before

    score_batch(scan, out, tracer="pib", overwrite=True)
    assert [row["tracer"] for row in rows_in(out)] == ["pib"]


def test_a_stored_record_of_format_1_opens_whole_and_a_later_one_is_left_alone(tmp_path):
    stored = json.loads((Path(__file__).parent / "data" / "record-format-1.json").read_bytes())
    store = Store(tmp_path)
    store.state.mkdir()
    (file := store.state / "key.json").write_text(json.dumps(stored))
    assert json.loads(msgspec.json.encode(store.read("key"))) == stored
    file.write_text(json.dumps({**stored, "format_version": 99}))
    with pytest.raises(BaplError, match="later bapl"):
        score_batch(bapl.SAMPLE_SCAN, tmp_path, overwrite=True)
    assert file.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_unicode_does_not_stop_the_batch(tmp_path, copy_scan):
    copy_scan(0, tmp_path / "Jos\udce9.nii.gz")
    assert next(score_batch(tmp_path, tmp_path / "out").records()).result.suvr


def test_a_table_that_no_batch_wrote_is_not_replaced(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(BaplError, match="would replace"):
        score_batch(bapl.SAMPLE_SCAN, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_an_unforeseen_error_costs_one_scan_quotes_nothing_and_is_retried(tmp_path, monkeypatch, rows_in):
    def fail(*_):
        raise ValueError("Hong^Gildong")

    with monkeypatch.context() as patch:
        patch.setattr("bapl.pipeline.analyse", fail)
        assert score_batch(bapl.SAMPLE_SCAN, tmp_path).failed == 1
    assert rows_in(tmp_path)[0]["reasons"].startswith("Scoring failed (ValueError).")
    assert score_batch(bapl.SAMPLE_SCAN, tmp_path).counts["refused"] == 0


def test_patients_are_named_only_if_asked_for(tmp_path, simulated):
    volume = read_scan(next(iter(simulated))).volume
    write_dicom_series(volume, tmp_path / "dicom", PatientName="Secret^<b>Sam", PatientID="ID-7741")
    (table := tmp_path / "list.csv").write_text("path,patient\ndicom,MRN-5\n")

    def words_in(path):
        return [word for word in (b"Secret", b"ID-7741", b"MRN-5") if word in path.read_bytes()]

    assert score_batch(table, tmp_path / "plain").counts["refused"] == 0
    assert not any(words_in(path) for path in (tmp_path / "plain").rglob("*") if path.is_file())
    named = score_batch(table, tmp_path / "named", identify=True)
    assert len(words_in(named.table)) == len(words_in(named.gallery)) == 3
    assert b"<b>Sam" not in named.gallery.read_bytes()
