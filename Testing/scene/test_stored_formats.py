"""Files that version 0.1.0 wrote, which must never be written anew.

They show a coarse copy of the sample with part of the cerebellum cut off. The scene's MNI image is rounded to eighths.
"""

from pathlib import Path

import nibabel
import numpy as np
import pytest

from bapl import pipeline
from bapl.export import read_result
from bapl.result import PhysicianRead, RegionScore

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")

DATA = Path(__file__).with_name("data")
DOUBT = "Part of the cerebellum, which is the reference region, lies outside the field of view."


@pytest.fixture
def station(bench):
    assert bench.scene.ReadFromMRB(str(DATA / "scene-format-1.mrb"))
    bench.settle()
    return bench.station


def test_a_scene_and_annotations_of_format_1_open_with_their_result(station):
    result = station.result
    assert (result.bapl, result.suvr, result.reasons) == (3, 1.6103, (DOUBT,))
    assert result.physician_read == PhysicianRead(2, (RegionScore("frontal", "left", 2),), "의심, très net", "JK")
    assert read_result(DATA / "annotations-format-1.seg.nrrd") == result
    assert station.record.annotations("patient").GetSegmentation().GetSegment("raised")


def test_a_stored_scene_is_worked_on_as_it_was_registered_then(bench, station, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "register", lambda *_, **__: pytest.fail("The scan was registered again."))
    saved = station.result
    station.readSlab("hippocampus")
    bench.settle()
    station.export(tmp_path / "exports")
    bench.settle()

    exported = read_result(station.exportFolder)
    assert [slab.name for slab in exported.network.slabs] == ["hippocampus"]
    assert (exported.suvr, exported.regions, exported.registration) == (saved.suvr, saved.regions, saved.registration)
    assert exported.reasons.count(DOUBT) == 1
    image = nibabel.load(station.exportFolder / "mni-suvr.nii.gz").get_fdata()
    assert np.abs(image - slicer.util.arrayFromVolume(station.record.mniVolume).T).mean() < 0.04


def test_deleted_annotations_come_back_only_when_the_regions_are_asked_for(bench, station):
    bench.viewer.preferredSpace = "patient"
    bench.viewer.setUpViews()
    bench.scene.RemoveNode(station.record.annotations("patient"))
    bench.settle()
    assert bench.nodes("vtkMRMLSegmentationNode") == []
    bench.viewer.layers.regions = True
    bench.settle()
    assert station.record.annotations("patient").GetDisplayNode().GetVisibility()


def test_a_scan_that_does_not_give_its_stored_result_is_not_exported(bench, station, tmp_path):
    affine = np.array(station.record.analysis["affine"])
    affine[2, 3] += 15
    station.record._set("analysis", {**station.record.analysis, "affine": affine.tolist()})
    station.export(tmp_path / "exports")
    bench.settle()
    assert "cannot be reproduced" in station.tasks.notice.text
    assert not (tmp_path / "exports").exists()
