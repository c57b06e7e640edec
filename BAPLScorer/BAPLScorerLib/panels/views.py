"""The space of the views, and what is drawn over the scan."""

from dataclasses import fields

import slicer.util
from slicer.i18n import tr as _

from BAPLScorerLib.panels.base import Panel, recall, remember
from BAPLScorerLib.scene.viewer import Layers, Space, Viewer
from BAPLScorerLib.scene.workstation import Workstation


class ViewsPanel(Panel):
    def __init__(self, station: Workstation, viewer: Viewer) -> None:
        super().__init__("Views", station)
        self._viewer = viewer
        viewer.preferredSpace = "patient" if recall("Space") == "patient" else "mni"
        self.onClick(self.ui.setUpButton, self._setUp)
        self.onClick(self.ui.mniButton, lambda: self._chooseSpace("mni"))
        self.onClick(self.ui.patientButton, lambda: self._chooseSpace("patient"))
        self._boxes = {layer.name: getattr(self.ui, f"{layer.name}Box") for layer in fields(Layers)}
        for box in self._boxes.values():
            box.connect("toggled(bool)", self._onLayers)

    def refresh(self) -> None:
        ui, viewer = self.ui, self._viewer
        self.widget.visible = bool(self.station.graded)
        ui.activationBox.text = _("Activation…") if viewer.fetching == "activation" else _("Activation")
        ui.regionsBox.enabled = ui.activationBox.enabled = not self.station.concealed
        (ui.mniButton if (viewer.space or viewer.preferredSpace) == "mni" else ui.patientButton).checked = True

    def _chooseSpace(self, space: Space) -> None:
        remember("Space", space)
        self._viewer.preferredSpace = space
        self._setUp()

    def _setUp(self) -> None:
        with slicer.util.RenderBlocker():
            self._viewer.setUpViews()

    def _onLayers(self) -> None:
        self._viewer.layers = Layers(**{name: box.checked for name, box in self._boxes.items()})
        self.station.changed()
