"""The model, the affine engine, the device and the Centiloid calibration."""

import shutil
from pathlib import Path

import qt
from slicer.i18n import tr as _

import bapl
from bapl.errors import BaplError
from BAPLScorerLib import packages
from BAPLScorerLib.panels.base import Panel, choose, fill, recall, remember
from BAPLScorerLib.scene.workstation import Workstation

# As `bapl.network.bundled_models` lists them. That cannot be imported before the packages are installed.
_BUNDLED = sorted(card.parent.name for card in Path(bapl.__file__).parent.glob("data/models/*/model.json"))


class SettingsPanel(Panel):
    def __init__(self, station: Workstation) -> None:
        super().__init__("Settings", station)
        ui = self.ui
        engines = {"BRAINSFit": "BRAINSFit"} if station.brainsFit else {}
        fill(ui.engineBox, {**engines, "built-in": _("Built-in") if engines else _("Built-in (no BRAINSFit here)")})
        fill(ui.deviceBox, {"auto": _("GPU if available"), "cpu": _("CPU"), "cuda": _("NVIDIA GPU (CUDA)")})
        fill(ui.modelBox, {name: _("{name} (bundled)").format(name=name) for name in _BUNDLED})
        choose(ui.engineBox, recall("Engine"))
        choose(ui.deviceBox, recall("Device"))
        self._selectModel(recall("Model"))
        ui.calibrationEdit.currentPath = recall("Calibration")
        self._store()
        ui.engineBox.connect("currentIndexChanged(int)", self._store)
        ui.modelBox.connect("currentIndexChanged(int)", self._readAgain)
        ui.deviceBox.connect("currentIndexChanged(int)", lambda: self.attempt(self._onDevice))
        ui.calibrationEdit.connect("currentPathChanged(QString)", self._onCalibration)
        self.onClick(ui.modelButton, self._browseModel)

    def useModel(self, folder: Path) -> None:
        self._selectModel(str(folder))

    def _selectModel(self, model: str) -> None:
        """A folder that has gone stays chosen: scoring then says so, rather than use another model unasked."""
        if model and self.ui.modelBox.findData(model) < 0:
            self.ui.modelBox.addItem(model, model)
        choose(self.ui.modelBox, model)

    def _browseModel(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a model folder")):
            self.useModel(Path(folder))

    def _onDevice(self) -> None:
        if self.ui.deviceBox.currentData == "cuda" and packages.missing(packages.gpuPackages()):
            choose(self.ui.deviceBox, "auto")
            if not shutil.which("nvidia-smi"):
                raise BaplError(_("This computer has no NVIDIA driver, so scoring stays on the CPU."))
            if not packages.ensure(packages.gpuPackages()):
                return
            self.station.restartWorker()  # the running one has concluded that there is no torch
            choose(self.ui.deviceBox, "cuda")
        self._readAgain()

    def _onCalibration(self, path: str) -> None:
        self._store()
        if not path or Path(path).is_file():
            self._readAgain()

    def _readAgain(self) -> None:
        self._store()
        station = self.station
        if station.record and station.graded:
            sameModel = station.record.options["model"] == station.choices.model
            station.readSlab(station.record.options["slab"] if sameModel else None)

    def _store(self) -> None:
        ui, choices = self.ui, self.station.choices
        choices.useBrainsFit = ui.engineBox.currentData == "BRAINSFit"
        choices.model = ui.modelBox.currentData or None
        choices.device = ui.deviceBox.currentData
        choices.calibration = ui.calibrationEdit.currentPath or None
        if self.station.brainsFit:
            remember("Engine", ui.engineBox.currentData)
        remember("Model", choices.model or "")
        remember("Device", choices.device)
        remember("Calibration", choices.calibration or "")
