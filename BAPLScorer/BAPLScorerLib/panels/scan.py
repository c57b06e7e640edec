"""Choosing, loading and scoring a scan."""

from pathlib import Path

import qt
import slicer
import slicer.util
from slicer.i18n import tr as _

import bapl
from BAPLScorerLib.panels.base import Panel, choose, fillTracers, recall, remember
from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.volumes import Node, isInput, nodesOf
from BAPLScorerLib.scene.workstation import Workstation

_BREATH_MS = 30
_PERCENT_AT_STEP = {"Reading the scan": 10, "Registering to MNI space": 35, "Reading the slabs": 80}


def loadSample() -> Node:
    return slicer.util.loadVolume(str(bapl.SAMPLE_SCAN), {"name": "Simulated amyloid PET"})


class ScanPanel(Panel):
    def __init__(self, station: Workstation, viewer: Viewer) -> None:
        super().__init__("Scan", station)
        self._viewer = viewer
        ui = self.ui
        ui.volumeSelector.setMRMLScene(station.scene)
        ui.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._onVolumeChosen)
        fillTracers(ui.tracerBox)
        ui.tracerBox.connect("currentIndexChanged(int)", self._onTracerChosen)
        ui.readFirstBox.checked = station.choices.readFirst = recall("ReadFirst", False)
        ui.readFirstBox.connect("toggled(bool)", self._onReadFirst)
        menu = qt.QMenu(ui.loadButton)
        for text, action in (
            (_("File…"), self._loadFile),
            (_("DICOM folder…"), self._loadFolder),
            (_("Simulated sample"), loadSample),
        ):
            menu.addAction(text).connect("triggered()", lambda action=action: self.attempt(action))
        ui.loadButton.setMenu(menu)
        ui.scoreButton.minimumHeight = ui.progressBar.minimumHeight = ui.scoreButton.sizeHint.height() * 3 // 2
        self.onClick(ui.scoreButton, self._score)
        self.onClick(ui.cancelButton, station.cancel)

    def load(self, path: Path, series: str | None = None, label: str = "") -> None:
        self.requirePackages()
        remember("LoadFolder", str(path.parent))
        # The dialog waits for the next turn of the event loop, outside the worker's reply.
        self.station.load(
            path, lambda choices: qt.QTimer.singleShot(0, lambda: self._askSeries(path, choices)), series, label
        )

    def refresh(self) -> None:
        ui, station = self.ui, self.station
        outputs = [node.GetID() for node in nodesOf(station.scene, "vtkMRMLScalarVolumeNode") if not isInput(node)]
        ui.volumeSelector.blockSignals(True)
        ui.volumeSelector.sortFilterProxyModel().hiddenNodeIDs = outputs
        ui.volumeSelector.setCurrentNode(station.volume)
        ui.volumeSelector.blockSignals(False)
        choose(ui.tracerBox, station.choices.tracer or "")
        task = station.tasks.current
        running = task is not None and task.place == "scan"
        ui.scoreButton.visible = not running
        ui.scoreButton.enabled = station.volume is not None and not (task and task.writesFiles)
        ui.loadButton.enabled = not (task and task.writesFiles)
        ui.tracerBox.enabled = not running
        ui.progressBar.visible = ui.cancelButton.visible = running
        if task and running:
            ui.progressBar.format = task.step
            ui.progressBar.value = _PERCENT_AT_STEP.get(task.step, 0)
        self.showNotice()

    def _onVolumeChosen(self, volume: Node) -> None:
        if not self.station.scene.IsBatchProcessing():
            self.station.select(volume)

    def _onTracerChosen(self) -> None:
        self.station.choices.tracer = self.ui.tracerBox.currentData or None

    def _onReadFirst(self, checked: bool) -> None:
        remember("ReadFirst", checked)
        self.station.choices.readFirst = checked
        self.station.changed()

    def _score(self) -> None:
        self.requirePackages()
        self.station.score()
        qt.QTimer.singleShot(_BREATH_MS, self._arrangeViews)

    def _arrangeViews(self) -> None:
        """A new view is slow to make and resets itself a moment later, so let that happen while the worker is busy."""
        if self.station.tasks.current and self.station.volume and self._viewer.views.arrange():
            self._viewer.showUnscored()

    def _loadFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, _("Load an amyloid PET"), recall("LoadFolder")):
            self.load(Path(path))

    def _loadFolder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self.widget, _("Load a DICOM folder"), recall("LoadFolder")):
            self.load(Path(path))

    def _askSeries(self, path: Path, choices: dict[str, str]) -> None:
        dialog = qt.QInputDialog(self.widget)
        dialog.setWindowTitle(_("Several scans were found"))
        dialog.setLabelText(_("Which one do you want to load?"))
        dialog.setOption(qt.QInputDialog.UseListViewForComboBoxItems)
        entries = {f"{place}: {text}": series for place, (series, text) in enumerate(choices.items(), start=1)}
        dialog.setComboBoxItems(list(entries))
        dialog.resize(self.widget.width, dialog.sizeHint.height())
        if dialog.exec():
            self.attempt(lambda: self.load(path, entries[dialog.textValue()], dialog.textValue()))
        dialog.deleteLater()
