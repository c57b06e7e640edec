import numpy as np
import pytest

import bapl
from bapl.errors import BaplError
from bapl.export import read_result
from bapl.result import PhysicianRead, RegionScore
from bapl.volume import apply_affine
from bapl_train.cohort import read_labels

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")


def segment_centre(segmentation, segment):
    labelmap = slicer.vtkOrientedImageData()
    segmentation.GetBinaryLabelmapRepresentation(segment, labelmap)
    node, matrix = slicer.vtkMRMLScalarVolumeNode(), slicer.util.vtkMatrixFromArray(np.eye(4))
    labelmap.GetImageToWorldMatrix(matrix)
    node.SetAndObserveImageData(labelmap)
    voxel = np.argwhere(slicer.util.arrayFromVolume(node).T).mean(axis=0) + labelmap.GetExtent()[::2]
    return apply_affine(slicer.util.arrayFromVTKMatrix(matrix), voxel)


def lateral_position(bench, point):
    """MNI x of a point in the patient: negative on the left."""
    return apply_affine(np.linalg.inv(bench.station.record.analysis["affine"]), point)[0]


@pytest.mark.parametrize(("order", "flipped"), [((0, 1, 2), 0), ((2, 0, 1), 1), ((1, 0, 2), None)])
def test_one_sided_plaque_is_reported_and_drawn_on_its_side(bench, tmp_path, left_sided, save_scan, order, flipped):
    voxels, affine = left_sided.data.transpose(order), left_sided.affine[:, [*order, 3]]
    if flipped is not None:
        voxels = np.flip(voxels, flipped)
        affine[:, 3] += affine[:, flipped] * (voxels.shape[flipped] - 1)
        affine[:, flipped] *= -1
    bench.add_data(save_scan(tmp_path / "scan.nii", voxels, affine))
    result = bench.score()

    worst = {side: max(region.score for region in result.regions if region.side == side) for side in ("left", "right")}
    assert worst["left"] > worst["right"]
    assert not any("differs from the file" in reason for reason in result.reasons)
    assert lateral_position(bench, segment_centre(bench.station.record.annotations("patient"), "raised")) < -15


def test_the_button_gives_the_result_of_the_command_line(bench, scan_file):
    bench.add_data(scan_file)
    assert bench.score() == bapl.score(scan_file)


def test_a_moved_slab_is_read_without_registering_and_the_last_position_counts(bench, scan_file):
    bench.add_data(scan_file)
    before = bench.score()
    bench.worker.steps.clear()
    for position in (10.0, 0.0, -30.0):
        bench.station.readSlab(position)
    assert len(bench.worker.waiting) == 1
    bench.settle()

    result = bench.station.result
    assert [slab.position_mm for slab in result.network.slabs] == [-30]
    assert (result.suvr, bench.worker.steps) == (before.suvr, [])
    (outline,) = bench.viewer.overlays.nodes("slabs")
    assert outline.GetPolyData().GetCenter()[1] == pytest.approx(-30)
    assert outline.GetDisplayNode().GetViewNodeIDs() == (bench.view("Red").GetID(), bench.view("Yellow").GetID())
    annotated = bench.station.record.annotations("patient").GetSegmentation().GetSegmentIDs()
    assert [name for name in annotated if name.startswith("slab")] == ["slab-1"]

    bench.station.readSlab(500.0)
    bench.settle()
    assert "not trained for" in bench.station.tasks.notice.text
    assert bench.station.result == result


def test_jumps_and_activation_land_on_the_anatomy_in_the_patients_space(bench, scan_file):
    bench.viewer.preferredSpace, bench.viewer.layers.activation = "patient", False
    volume = bench.add_data(scan_file)
    bench.score()
    assert bench.viewer.views.shownVolumes() == [volume]

    bench.viewer.jumpToRegion("lateral temporal", "right")
    assert lateral_position(bench, slicer.util.arrayFromVTKMatrix(bench.view("Yellow").GetSliceToRAS())[:3, 3]) > 40

    bench.viewer.layers.activation = True
    bench.viewer.jumpToSlice(35.0, "frontal")
    bench.settle()
    _, activation = bench.viewer.views.shownVolumes()
    bounds = np.zeros(6)
    activation.GetRASBounds(bounds)
    to_mni = np.linalg.inv(bench.station.record.analysis["affine"])
    assert apply_affine(to_mni, bounds.reshape(3, 2).mean(axis=1))[1] == pytest.approx(35, abs=2)


def test_a_read_made_first_is_blinded_and_a_later_one_is_kept_beside_it(bench, scan_file, tmp_path):
    bench.station.choices.readFirst = bench.viewer.layers.regions = True
    bench.add_data(scan_file)
    bench.score()
    bench.station.export(tmp_path / "early")
    bench.settle()
    assert bench.station.concealed
    assert bench.nodes("vtkMRMLSegmentationNode") == []
    assert len({node.GetDisplayNode().GetColor() for node in bench.viewer.overlays.nodes("slabs")}) == 1
    assert not (tmp_path / "early").exists()

    with pytest.raises(BaplError, match="highest regional score"):
        bench.station.saveRead(PhysicianRead(1, (RegionScore("frontal", "left", 3),)))
    bench.station.saveRead(PhysicianRead(2))
    assert not bench.station.concealed
    bench.station.saveRead(PhysicianRead(3))
    bench.score()
    assert [(read.grade, read.blinded) for read in bench.station.record.reads] == [(2, True), (3, False)]


def test_a_saved_scene_reopens_with_both_reads_and_can_be_worked_on(bench, scan_file, tmp_path):
    read = PhysicianRead(2, (RegionScore("frontal", "left", 2),), '의심; 100% "focal" <b> | &amp;\nzweite Zeile')
    bench.load(scan_file)
    bench.score()
    bench.station.saveRead(read)
    bench.settle()
    saved = bench.station.result
    assert bench.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    bench.scene.Clear()
    scan_file.unlink()
    assert bench.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    bench.settle()
    assert bench.station.result == saved
    assert saved.physician_read == read
    assert len(bench.nodes("vtkMRMLSegmentationNode")) == 1

    bench.station.readSlab("hippocampus")
    bench.settle()
    bench.station.export(tmp_path / "exports")
    bench.settle()
    exported = read_result(bench.station.exportFolder)
    assert exported.network.slabs == saved.network.slabs[1:2]
    assert (exported.input, exported.suvr, exported.physician_read) == (saved.input, saved.suvr, read)


def test_the_trainer_reads_the_label_table_as_it_is(bench, scan_file, other_file, tmp_path):
    table = tmp_path / "labels.csv"
    bench.add_data(scan_file)
    for grade in (1, 3):
        bench.station.saveRead(PhysicianRead(grade))
        bench.station.addLabel(table, "A")
        bench.settle()
    edited = bench.add_data(other_file)
    slicer.util.arrayFromVolume(edited)[:5] = 0
    slicer.util.arrayFromVolumeModified(edited)
    bench.station.saveRead(PhysicianRead(2))
    bench.station.addLabel(table, "")
    bench.settle()

    first, second = read_labels(table)
    assert (first.path, first.grade, first.subject) == (scan_file, 3, "A")
    assert (second.path.parent, second.grade) == (tmp_path / "scans", 2)
    assert second.path.is_file()


def test_a_scan_lying_the_wrong_way_is_scored_from_a_manual_alignment(bench, tmp_path, left_sided, save_scan):
    from BAPLScorerLib.scene.alignment import Alignment

    prone = np.diag([-1.0, -1, 1, 1]) @ left_sided.affine
    alignment = Alignment(bench.add_data(save_scan(tmp_path / "prone.nii", left_sided.data, prone)))
    alignment.place(np.zeros(3), np.array([0, 0, 180]))
    result = bench.score(alignment.start)
    alignment.close()
    assert result.suvr == pytest.approx(bapl.score(left_sided).suvr, rel=0.01)
    assert bench.nodes("vtkMRMLTransformNode") == []
