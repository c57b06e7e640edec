import numpy as np
import pytest

from bapl.result import PhysicianRead

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")


def visible_overlays(bench):
    nodes = bench.nodes("vtkMRMLModelNode") + bench.nodes("vtkMRMLSegmentationNode")
    return [node.GetName() for node in nodes if node.GetDisplayNode().GetVisibility()]


def test_a_result_leaves_with_its_scan_and_returns_with_it(bench, scan_file, other_file):
    bench.viewer.layers.regions = bench.viewer.layers.outlines = True
    first = bench.add_data(scan_file)
    result = bench.score()
    assert result.input.name == "first.nii"
    assert visible_overlays(bench)

    second = bench.add_data(other_file)
    assert bench.station.volume is second
    assert bench.station.result is None
    assert visible_overlays(bench) == []

    bench.station.select(first)
    bench.settle()
    assert bench.station.result == result
    assert bench.viewer.views.shownVolumes() == [bench.station.record.mniVolume]

    bench.station.select(bench.station.record.mniVolume)
    assert bench.station.volume is None


@pytest.mark.parametrize("interruption", ["other scan", "edit", "removal", "cancel", "closing"])
def test_an_answer_that_comes_after_an_interruption_is_dropped(bench, scan_file, other_file, interruption):
    other, volume = bench.add_data(other_file), bench.add_data(scan_file)
    bench.station.score()
    bench.worker.waiting[0][0]["volume"]["voxels"][:] = 0  # a quick refusal is an answer too
    bench.worker.waiting[0][0]["volume"]["origin"] = {}
    if interruption == "other scan":
        bench.station.select(other)
    elif interruption == "edit":
        slicer.util.arrayFromVolume(volume)[0, 0, 0] += 1
        slicer.util.arrayFromVolumeModified(volume)
    elif interruption == "removal":
        bench.scene.RemoveNode(volume)
    elif interruption == "cancel":
        bench.station.cancel()
    else:
        bench.scene.Clear()
    bench.settle()
    assert bench.station.result is None
    assert bench.station.tasks.current is None
    assert bench.nodes("vtkMRMLScriptedModuleNode") == []


def test_a_result_holds_only_while_the_volume_is_as_it_was_scored(bench, scan_file, tmp_path):
    volume = bench.add_data(scan_file)
    result = bench.score()
    bench.station.saveRead(PhysicianRead(2))

    transform = bench.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    volume.SetAndObserveTransformNodeID(transform.GetID())
    assert bench.station.result.suvr == result.suvr
    slicer.util.updateTransformMatrixFromArray(transform, np.diag([-1.0, 1, 1, 1]))
    assert bench.station.result is None
    assert "edited or moved" in bench.station.tasks.notice.text
    volume.SetAndObserveTransformNodeID(None)
    assert bench.station.result.suvr == result.suvr

    slicer.util.arrayFromVolume(volume)[:] *= 2  # with no event
    bench.station.export(tmp_path / "exports")
    bench.settle()
    assert bench.station.result is None
    assert bench.station.record is None
    assert not (tmp_path / "exports").exists()


def test_scoring_again_and_removing_the_scan_leave_nothing_behind(bench, scan_file):
    bench.viewer.layers.regions = bench.viewer.layers.outlines = True
    bench.scene.GetSubjectHierarchyNode()
    empty = bench.scene.GetNumberOfNodes()
    volume = bench.load(scan_file)
    bench.score()
    scored = bench.scene.GetNumberOfNodes()
    bench.score()
    assert bench.scene.GetNumberOfNodes() == scored > empty

    bench.scene.RemoveNode(volume.GetDisplayNode())
    bench.scene.RemoveNode(volume)
    bench.settle()
    assert bench.scene.GetNumberOfNodes() == empty
