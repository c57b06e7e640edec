"""Restarting a failed registration from outlines placed by hand."""

import numpy as np

from BAPLScorerLib.panels.base import Panel
from BAPLScorerLib.scene.alignment import Alignment
from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.workstation import Workstation


class AlignmentPanel(Panel):
    def __init__(self, station: Workstation, viewer: Viewer) -> None:
        super().__init__("Alignment", station)
        ui = self.ui
        self._viewer = viewer
        self._alignment: Alignment | None = None
        self._shifts = ui.xSlider, ui.ySlider, ui.zSlider
        self._turns = ui.pitchSlider, ui.rollSlider, ui.yawSlider
        for slider in (*self._shifts, *self._turns):
            slider.connect("valueChanged(double)", self._place)
        self.onClick(ui.startButton, self._begin)
        self.onClick(ui.scoreButton, self._score)
        self.onClick(ui.discardButton, self._discard)

    def refresh(self) -> None:
        station = self.station
        if self._alignment and (self._alignment.volume is not station.volume or station.tasks.current):
            self.end()
        self.widget.visible = station.scanKey is not None
        self.ui.controls.visible = self._alignment is not None
        self.ui.startButton.visible = self._alignment is None
        self.ui.startButton.enabled = station.tasks.current is None

    def _begin(self) -> None:
        for slider in (*self._shifts, *self._turns):
            slider.value = 0
        self._viewer.paused = True
        self._alignment = Alignment(self.station.volume)
        for slider, reach in zip(self._shifts, self._alignment.reach, strict=True):
            slider.minimum, slider.maximum = -round(reach), round(reach)

    def _place(self) -> None:
        if self._alignment:
            shift, degrees = (np.array([slider.value for slider in group]) for group in (self._shifts, self._turns))
            self._alignment.place(shift, degrees)

    def _score(self) -> None:
        if self._alignment:
            self.requirePackages()
            self.station.score(self._alignment.start)

    def _discard(self) -> None:
        self.end()
        self._viewer.setUpViews()

    def end(self) -> None:
        if self._alignment:
            self._alignment.close()
        self._alignment, self._viewer.paused = None, False
