import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from bapl.errors import BaplError
from bapl.export import read_result, write_exports
from bapl.export.pictures import axial_picture
from bapl.pipeline import Analysis
from bapl.result import InputIdentity, Result
from support.analyses import with_result


def refusal(name="scan.nii.gz", reason="This looks like a CT."):
    return Analysis(Result("refused", (reason,), InputIdentity(name)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_is_one_folder_named_after_the_scan(exported, analysis):
    assert list(exported.parent.iterdir()) == [exported.with_name("scan-bapl")]
    names = {path.name for path in exported.iterdir()}
    assert names == {"result.json", "report.pdf", "annotations.seg.nrrd", "mni-suvr.nii.gz", "to-mni.h5"}
    assert read_result(exported) == read_result(exported / "result.json") == analysis.result


def test_a_refusal_writes_its_json_alone_and_no_numbers(analysis, tmp_path):
    (path,) = write_exports(replace(refusal(), scan=analysis.scan), tmp_path)
    stored = json.loads(path.read_bytes())
    assert (stored["status"], stored["reasons"]) == ("refused", ["This looks like a CT."])
    assert not any(stored[key] for key in ("bapl", "suvr", "centiloid", "network", "regions"))


def test_a_refusal_has_no_pictures():
    with pytest.raises(BaplError, match="refused"):
        axial_picture(refusal())


def test_later_exports_leave_earlier_ones_and_a_physicians_read_untouched(analysis, tmp_path):
    first = write_exports(analysis, tmp_path)
    before = contents(tmp_path)
    unread = write_exports(with_result(analysis, physician_read=None), tmp_path)
    refused = write_exports(refusal(), tmp_path)
    assert contents(first[0].parent) == before
    assert [paths[0].parent.name for paths in (first, unread, refused)] == ["scan-bapl", "scan-bapl-2", "scan-bapl-3"]
    assert read_result(first[0]).physician_read == analysis.result.physician_read
    assert read_result(unread[0]).physician_read is None


def test_simultaneous_exports_of_one_name_all_survive(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(lambda n: write_exports(refusal(reason=str(n)), tmp_path)[0], range(40)))
    assert [read_result(path).reasons for path in written] == [(str(n),) for n in range(40)]


def test_a_folder_that_is_locked_for_a_moment_is_still_published(tmp_path, monkeypatch):
    def locked_once(*_):
        monkeypatch.undo()
        raise PermissionError

    monkeypatch.setattr(Path, "rename", locked_once)
    assert write_exports(refusal(), tmp_path) == [tmp_path / "scan-bapl" / "result.json"]


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_an_export_that_stops_halfway_leaves_nothing(analysis, tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr("bapl.export.mni.write_mni_image", fail)
    with pytest.raises(type(failure)):
        write_exports(analysis, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("scan_name", "folder_name"),
    [
        ("sub-01_pet.nii.gz", "sub-01_pet-bapl"),
        ("../PET: brain <AC>?", "PET-brain-AC-bapl"),
        ("홍길동 1.2.840", "홍길동-1-2-840-bapl"),
        ("NUL", "NUL-bapl"),
        ("", "scan-bapl"),
        ("뇌" * 300, "뇌" * 60 + "-bapl"),
    ],
)
def test_any_scan_name_gives_a_folder_that_every_system_accepts(tmp_path, scan_name, folder_name):
    assert write_exports(refusal(scan_name), tmp_path)[0].parent == tmp_path / folder_name


def test_only_the_report_names_the_patient(exported):
    for path in exported.iterdir():
        if path.suffix != ".pdf":
            stored = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            assert not any(detail.encode() in stored for detail in ("Gildong", "길동", "ID-7741", "19480302")), (
                path.name
            )


def test_pictures_load_none_of_the_writers_libraries():
    code = "import sys, bapl.export.pictures; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "PIL" in loaded
    assert not {"reportlab", "highdicom", "SimpleITK", "matplotlib", "nibabel"} & set(loaded)
