"""What test_workstation.py has a physician do inside the application. Each visit starts with an empty scene."""

import csv
import json
import tempfile
import traceback
from pathlib import Path
from unittest import mock

import numpy as np
import qt
import slicer

from support.physician import Physician, answer_next_dialog, click, pause, pick, wait_until


def run(data, folder, *names):
    physician, outcomes = Physician(), {}
    for name in names:
        (place := Path(folder) / name).mkdir(exist_ok=True)
        slicer.util.selectModule("BAPLScorer")
        try:
            outcomes[name] = {"found": globals()[name](physician, Path(data) / "scans", place)}
        except Exception:
            outcomes[name] = {"failure": traceback.format_exc()}
        physician.close_scene()
        (Path(folder) / "outcomes.json").write_text(json.dumps(outcomes))


def shown_overlays():
    nodes = slicer.util.getNodesByClass("vtkMRMLModelNode") + slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [node.GetName() for node in nodes if "BAPL" in node.GetName() and node.GetDisplayNode().GetVisibility()]


def worker_folders():
    return set(Path(tempfile.gettempdir()).glob("bapl-*"))


def whole_read(physician, scans, folder):
    desk, station = physician.desk, physician.station
    physician.load(scans / "native" / "gaain-105858-pib-dicom")
    result = physician.score("pib")
    assert (result.registration.engine, result.input.frames) == ("BRAINSFit", 4)
    assert desk.result.ui.sourceLabel.text.startswith("gaain-105858-pib-dicom")
    assert result.model.origin in desk.result.ui.methodLabel.text
    assert [sum(tile.visible for tile in strip.tiles) for strip in desk.slab.strips] == [11, 11, 11]
    assert desk.scan.ui.volumeSelector.nodeCount() == 1

    coronal = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceNode()
    physician.press(desk.slab.strips[0].tiles[0])
    assert coronal.GetSliceToRAS().GetElement(1, 3) == 42.5
    desk.result.ui.regionTable.cellClicked(1, 0)
    assert slicer.app.layoutManager().sliceWidget("Yellow").mrmlSliceNode().GetSliceToRAS().GetElement(0, 3) > 40
    physician.drag_slab(-40)
    physician.wait()
    assert [slab.position_mm for slab in station.result.network.slabs] == [-40]
    for box in (desk.views.ui.regionsBox, desk.views.ui.activationBox, desk.views.ui.outlinesBox):
        physician.press(box)
    physician.press(desk.views.ui.patientButton)
    assert len(shown_overlays()) == 5
    assert [volume.GetName() for volume in desk.viewer.views.shownVolumes()] == [
        station.volume.GetName(),
        "BAPL activation",
    ]
    physician.press(desk.views.ui.mniButton)
    for box in (desk.views.ui.regionsBox, desk.views.ui.activationBox, desk.views.ui.outlinesBox):
        physician.press(box)

    physician.enter_read({("frontal", "left"): 3, ("parietal", "right"): 2}, "광범위한 섭취, très net")
    desk.read.ui.tableEdit.currentPath = str(folder / "labels.csv")
    physician.press(desk.read.ui.labelButton)
    assert "is row 2" in desk.read.ui.noticeLabel.text, desk.read.ui.noticeLabel.text
    first = physician.export(folder)
    saved = station.result

    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    physician.close_scene()
    assert not desk.result.widget.visible
    slicer.util.loadScene(str(folder / "scene.mrb"))
    physician.wait()
    assert station.result == saved
    assert desk.read.ui.commentEdit.plainText == "광범위한 섭취, très net"
    second = physician.export(folder)
    physician.open(desk.slab)
    pick(desk.slab.ui.presetBox, "")
    physician.wait()
    assert station.result.network == result.network

    ours = station.record.annotations("patient")
    plain = slicer.util.loadSegmentation(str(first / "annotations.seg.nrrd"))
    voxels = [slicer.util.arrayFromSegmentBinaryLabelmap(node, "raised", station.volume) for node in (ours, plain)]
    assert voxels[0].any()
    assert np.array_equal(*voxels)
    return {"exports": [str(first), str(second)], "table": str(folder / "labels.csv")}


def every_real_scan(physician, scans, folder):
    """Loaded by Slicer itself where it can, with nothing but the result removed in between."""
    results, counts = {}, set()
    with (scans / "cases.csv").open(encoding="utf-8") as table:
        cases = [row for row in csv.DictReader(table) if row["space"] == "native" or "Y1001" in row["path"]]
    for case in cases:
        path = scans / case["path"]
        volume = physician.load(path) if path.is_dir() else physician.add_data(path)
        results[case["path"]] = physician.score(case["tracer"]).to_dict()
        slicer.mrmlScene.RemoveNode(volume)
        physician.wait()
        counts.add(slicer.mrmlScene.GetNumberOfNodes())
    assert len(counts) == 1
    assert [file for folder in worker_folders() for file in folder.iterdir()] == []
    return results


def interruptions(physician, scans, folder):
    desk, station = physician.desk, physician.station
    ui, path = desk.scan.ui, scans / "native" / "dallas-978-wave1-fbp.nii.gz"

    def start():
        click(ui.scoreButton)
        wait_until(lambda: station.tasks.current.step.startswith("Registering"))
        pause(0)

    physician.add_data(path)
    start()
    physician.press(ui.cancelButton)
    assert (station.result, ui.noticeLabel.text) == (None, "Cancelled.")
    start()
    physician.close_scene()
    wait_until(lambda: len(worker_folders()) <= 1)

    first = physician.add_data(path)
    executable, station.brainsFit = station.brainsFit, str(folder / "missing")
    physician.press(ui.scoreButton)
    station.brainsFit = executable
    assert (station.result, ui.noticeLabel.text[:16]) == (None, "BRAINSFit failed")

    physician.score()
    desk.read.ui.commentEdit.plainText = "not saved yet"
    second = physician.add_data(scans / "native" / "dallas-976-wave1-fbp.nii.gz")
    assert ui.volumeSelector.currentNode() is second
    assert (desk.result.widget.visible, shown_overlays(), desk.read.ui.commentEdit.plainText) == (False, [], "")
    start()
    ui.volumeSelector.setCurrentNode(first)
    physician.wait()
    assert station.result.input.name == path.name
    assert desk.read.ui.commentEdit.plainText == "not saved yet"
    assert len(slicer.util.getNodes("BAPL record", useLists=True)["BAPL record"]) == 1


def sample_read_first(physician, scans, folder):
    desk, station = physician.desk, physician.station
    slicer.util.selectModule("SampleData")
    pause(0)
    physician.press(
        slicer.util.findChild(slicer.modules.sampledata.widgetRepresentation(), "Simulated amyloid PETPushButton")
    )
    physician.press(desk.scan.ui.readFirstBox)
    physician.score()
    assert "BAPL" not in desk.result.ui.headlineLabel.text
    assert all(widget.isHidden() for widget in (desk.result.ui.details, desk.slab.widget, desk.export.widget))
    physician.enter_read({("frontal", "left"): 3})
    physician.press(desk.scan.ui.readFirstBox)
    assert desk.result.ui.headlineLabel.text.startswith("BAPL")
    assert station.result.physician_read.blinded

    ui, suvr = physician.open(desk.alignment), station.result.suvr
    physician.press(ui.startButton)
    ui.pitchSlider.value, ui.zSlider.value = 10, 12
    physician.press(ui.scoreButton)
    assert station.record.analysis["start"]
    assert abs(station.result.suvr / suvr - 1) < 0.01
    assert not ui.controls.visible


def study_with_two_scans(physician, scans, folder):
    def choose_second(dialog):
        dialog.setTextValue(dialog.comboBoxItems()[1])
        dialog.accept()

    answer_next_dialog(choose_second)
    physician.load(folder / "study")
    wait_until(lambda: physician.station.volume)
    physician.wait()
    return physician.score().input.series_uid


def batch(physician, scans, folder):
    ui, controls = physician.open(physician.desk.batch), physician.desk.batch.run
    ui.inputEdit.text, ui.outputEdit.currentPath = f'"{scans / "averages"}"', str(folder)
    pick(ui.tracerBox, "fbb")
    click(controls.ui.startButton)
    wait_until(lambda: controls.ui.progressBar.maximum == 2)
    click(controls.ui.cancelButton)
    wait_until(lambda: not controls.isRunning)
    assert controls.ui.statusLabel.text.startswith("Cancelled")
    click(controls.ui.startButton)
    wait_until(lambda: not controls.isRunning)
    assert (controls.ui.statusLabel.text, controls.ui.openButton.enabled) == ("Finished.", True)
    return str(folder / "results.csv")


def installing(physician, scans, folder):
    """Pretends that one package is missing, so pip really runs but has nothing to fetch."""
    from BAPLScorerLib import packages

    questions = []

    def answer(dialog, button):
        questions.append(dialog.text)
        dialog.button(button).click()

    wanted = packages.scoringPackages()[:1]
    with mock.patch.object(packages, "missing", return_value=wanted):
        for button, outcome in ((qt.QMessageBox.Cancel, False), (qt.QMessageBox.Ok, True)):
            answer_next_dialog(lambda dialog, button=button: answer(dialog, button))
            assert packages.ensure(wanted) is outcome
    assert [wanted[0].name in question for question in questions] == [True, True]
    pins = packages._pins(packages.scoringPackages())
    assert f"numpy=={np.__version__}" in pins
    assert not any(pin.startswith("filelock") for pin in pins)


def score_with_model(model, scan, result):
    physician = Physician()
    physician.desk.settings.useModel(Path(model))
    physician.add_data(scan)
    Path(result).write_text(physician.score("fbb").to_json())
