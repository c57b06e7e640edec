"""Scoring a cohort with `bapl batch`, with the model and the device chosen under Settings."""

import qt
from slicer.i18n import tr as _

from BAPLScorerLib.panels.base import Panel, absolutePath, fillTracers
from BAPLScorerLib.panels.run import Command, RunControls
from BAPLScorerLib.scene.workstation import Workstation


class BatchPanel(Panel):
    def __init__(self, station: Workstation) -> None:
        super().__init__("Batch", station)
        self.run = RunControls(_("Score all"), self._command)
        self.run.ui.openButton.text = _("Open gallery")
        self.widget.layout().addWidget(self.run.widget)
        fillTracers(self.ui.tracerBox)
        self.ui.folderButton.connect("clicked()", self._browseFolder)
        self.ui.tableButton.connect("clicked()", self._browseTable)

    def _browseFolder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a folder of scans")):
            self.ui.inputEdit.text = path

    def _browseTable(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, _("Choose a table of scans"), "", "*.csv *.tsv *.xlsx"):
            self.ui.inputEdit.text = path

    def _command(self) -> Command:
        ui, choices = self.ui, self.station.choices
        scans = absolutePath(ui.inputEdit.text, _("the scans"))
        folder = absolutePath(ui.outputEdit.currentPath, _("the results folder"))
        self.requirePackages()
        values = {
            "out": folder,
            "tracer": ui.tracerBox.currentData,
            "model": choices.model,
            "device": choices.device,
            "calibration": choices.calibration,
        }
        arguments = ["batch", str(scans), *(f"--{name}={value}" for name, value in values.items() if value)]
        arguments += [
            flag for flag, box in (("--exports", ui.exportsBox), ("--identify", ui.identifyBox)) if box.checked
        ]
        return Command(arguments, folder / "gallery.html")
