"""Choosing the slab, and the strip of its slices with their votes."""

from itertools import zip_longest

import slicer.util
from slicer.i18n import tr as _

from bapl.atlas import GRID_AFFINE
from bapl.result import NetworkRead
from bapl.slabs import PRESETS, SLICES_PER_SLAB, Slab
from bapl.volume import Volume
from BAPLScorerLib.panels.base import Panel, choose, fill
from BAPLScorerLib.panels.strip import TILE_PIXELS, Strip
from BAPLScorerLib.scene.records import Record
from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.workstation import Workstation

_CUSTOM = "custom"


class SlabPanel(Panel):
    place = "slab"

    def __init__(self, station: Workstation, viewer: Viewer) -> None:
        super().__init__("Slab", station)
        self._viewer = viewer
        self._drawn: object = None
        self.strips: list[Strip] = []
        presets = {name: name.capitalize() for name in PRESETS}
        fill(self.ui.presetBox, {"": _("All slabs"), **presets, _CUSTOM: _("Any position")})
        self.ui.presetBox.connect("activated(int)", self._onPreset)
        self.ui.positionSlider.connect("sliderMoved(int)", self._onDragged)
        self.ui.positionSlider.connect("sliderReleased()", self._onReleased)
        for control in (self.ui.positionSlider, self.ui.positionBox):
            control.connect("valueChanged(int)", self._onMoved)

    @property
    def stripWidth(self) -> int:
        return SLICES_PER_SLAB * (TILE_PIXELS + 1) + self.widget.fontMetrics().horizontalAdvance("Hippocampus ")

    def refresh(self) -> None:
        ui, station = self.ui, self.station
        record, network = station.record, station.graded.network if station.graded else None
        self.widget.visible = network is not None and not station.concealed
        if record is None or network is None or station.concealed:
            return
        self.showNotice()
        ui.strips.enabled = not (station.tasks.current and station.tasks.current.place == "slab")
        if (drawn := (record.analysis["key"], network)) != self._drawn:
            self._drawn = drawn
            self._drawStrips(record, network)
        if station.tasks.current or self._viewer.draggedSlab:
            return
        chosen = record.options["slab"]
        name = network.slabs[0].name
        choose(ui.presetBox, "" if chosen is None else name if name in PRESETS else _CUSTOM)
        if slab := self._viewer.focusedSlab:
            self._showPosition(round(slab.position_mm))

    def _showPosition(self, position: int) -> None:
        limits = self.station.record.slabRange if self.station.record else None
        for control in (self.ui.positionSlider, self.ui.positionBox):
            control.blockSignals(True)
            control.enabled = bool(limits)
            control.setRange(*(limits or (position, position)))
            if control is self.ui.positionBox or not control.sliderDown:
                control.value = position
            control.blockSignals(False)

    def _drawStrips(self, record: Record, network: NetworkRead) -> None:
        while len(self.strips) < len(network.slabs):
            self.strips.append(Strip(self.ui.strips.layout(), len(self.strips), self._onSlice))
        image = Volume(slicer.util.arrayFromVolume(record.mniVolume).T / record.analysis["white"]["mni"], GRID_AFFINE)
        for strip, slab in zip_longest(self.strips, network.slabs):
            strip.show(slab, image, network.plane)

    def _onSlice(self, position: float, slabName: str) -> None:
        self.attempt(lambda: self._viewer.jumpToSlice(position, slabName))

    def _onPreset(self) -> None:
        choice = self.ui.presetBox.currentData
        if choice == _CUSTOM:
            self._onMoved(self.ui.positionSlider.value)
            return
        self.station.readSlab(choice or None)
        if choice:
            self._viewer.jumpToSlice(PRESETS[choice].position_mm)

    def _onDragged(self, position: int) -> None:
        self._showPosition(position)
        self._viewer.draggedSlab = Slab("moving", position)
        self._viewer.jumpToSlice(position)
        self.station.changed()

    def _onReleased(self) -> None:
        self._viewer.draggedSlab = None
        self.station.changed()

    def _onMoved(self, position: int) -> None:
        self._showPosition(position)
        self._viewer.draggedSlab = None
        self.station.readSlab(position)
        self._viewer.jumpToSlice(position)
