"""Puts the worker, the workstation, the viewer and the panels together, and redraws them when something changes."""

import sys
from pathlib import Path

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from BAPLScorerLib import packages
from BAPLScorerLib.panels.alignment import AlignmentPanel
from BAPLScorerLib.panels.base import Panel
from BAPLScorerLib.panels.batch import BatchPanel
from BAPLScorerLib.panels.export import ExportPanel
from BAPLScorerLib.panels.read import ReadPanel
from BAPLScorerLib.panels.result import ResultPanel
from BAPLScorerLib.panels.scan import ScanPanel
from BAPLScorerLib.panels.settings import SettingsPanel
from BAPLScorerLib.panels.slab import SlabPanel
from BAPLScorerLib.panels.tabs import Tabs
from BAPLScorerLib.panels.views import ViewsPanel
from BAPLScorerLib.processes import WorkerProcess
from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.workstation import Workstation


class Desk(VTKObservationMixin):
    def __init__(self, layout: qt.QLayout) -> None:
        super().__init__()
        self.worker = WorkerProcess()
        self.station = station = Workstation(slicer.mrmlScene, self.worker, brainsFitExecutable())
        self.viewer = viewer = Viewer(station)
        self._entered = False

        self.scan = ScanPanel(station, viewer)
        self.result = ResultPanel(station, viewer)
        self.slab = SlabPanel(station, viewer)
        self.views = ViewsPanel(station, viewer)
        self.read = ReadPanel(station)
        self.export = ExportPanel(station, self.read.saveIfEdited)
        self.alignment = AlignmentPanel(station, viewer)
        self.settings = SettingsPanel(station)
        self.batch = BatchPanel(station)
        self.tabs = Tabs(minimumWidth=self.slab.stripWidth)
        self.tabs.add(_("Evidence"), [self.slab, self.views], _("Score a scan to see its slabs and regions."))
        self.tabs.add(_("Your read"), [self.read], _("Choose or load a scan first."))
        self.tabs.add(_("Export"), [self.export], _("There is no result to export yet."))
        self.tabs.add(_("Alignment"), [self.alignment], _("Choose or load a scan first."))
        self.tabs.add(_("Settings"), [self.settings])
        self.tabs.add(_("Batch"), [self.batch])
        self._parts: list[Panel | Tabs] = [self.scan, self.result, self.tabs]
        for part in self._parts:
            layout.addWidget(part.widget)
        layout.addStretch(1)

        # Many changes give one redraw, and none happens in the middle of a scene event.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        station.listeners.append(self._schedule)
        station.onScored.append(self._turnToResult)
        scene = slicer.vtkMRMLScene
        for event in (scene.EndCloseEvent, scene.EndImportEvent, scene.EndBatchProcessEvent, scene.NodeAddedEvent):
            self.addObserver(slicer.mrmlScene, event, self._schedule)

    @property
    def isIdle(self) -> bool:
        return not (self.station.tasks.current or self.viewer.fetching or self._timer.active)

    def enter(self) -> None:
        self._entered = True
        if not packages.missing(packages.scoringPackages()):
            self.station.warmUp()
        self.refresh()

    def exit(self) -> None:
        self.alignment.end()
        self._entered = False

    def close(self) -> None:
        self.station.listeners.clear()
        self.removeObservers()
        self._timer.stop()
        self.batch.run.stop()
        self.worker.interrupt(wait=True)
        self.viewer.close()
        self.station.close()

    def refresh(self) -> None:
        scene = slicer.mrmlScene
        if scene.IsBatchProcessing():
            return
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if not self.hasObserver(layers, vtk.vtkCommand.ModifiedEvent, self._schedule):
                self.addObserver(layers, vtk.vtkCommand.ModifiedEvent, self._schedule)
        with slicer.util.RenderBlocker():
            if self._entered:
                self.viewer.agreeOnScan()
            self.viewer.update(inCharge=self._entered)
            for part in self._parts:
                part.refresh()

    def _turnToResult(self) -> None:
        if self.station.graded:
            self.tabs.turnTo(self.read if self.station.concealed else self.slab)

    def _schedule(self, *event: object) -> None:
        self._timer.start(0)


def brainsFitExecutable() -> str | None:
    module = getattr(slicer.modules, "brainsfit", None)
    # The module's path is that of its shared library where Slicer prefers those.
    return module and str(Path(module.path).with_name("BRAINSFit.exe" if sys.platform == "win32" else "BRAINSFit"))
