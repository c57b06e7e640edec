"""The form that starts, follows and cancels a training run."""

from pathlib import Path

import slicer
import slicer.util
from slicer.i18n import tr as _

from BAPLScorerLib import packages
from BAPLScorerLib.panels.base import Form, absolutePath, fill, recall
from BAPLScorerLib.panels.run import Command, RunControls


class TrainerPanel(Form):
    def __init__(self) -> None:
        super().__init__(Path(__file__).parents[1] / "Resources" / "UI" / "Trainer.ui")
        ui = self.ui
        self._folder = Path()
        fill(ui.backboneBox, {"densenet121": "DenseNet121", "resnet50": "ResNet50", "vgg19": "VGG19"})
        fill(ui.slabBox, {"": _("Frontal, hippocampal and posterior"), "hippocampus": _("Hippocampal only")})
        self.run = RunControls(_("Train"), self._command)
        self.run.onChanged = self._refresh
        ui.runHolder.layout().addWidget(self.run.widget)
        ui.useButton.connect("clicked()", self._useModel)
        self._refresh()

    def suggestTable(self) -> None:
        self.ui.tableEdit.currentPath = self.ui.tableEdit.currentPath or recall("LabelTable")

    def _command(self) -> Command | None:
        ui = self.ui
        table = absolutePath(ui.tableEdit.currentPath, _("the label table"))
        self._folder = absolutePath(ui.outputEdit.currentPath, _("the model folder"))
        if not packages.ensure(packages.trainingPackages()):
            return None
        values = {
            "out": self._folder,
            "backbone": ui.backboneBox.currentData,
            "slab": ui.slabBox.currentData,
            "epochs": ui.epochsBox.value,
            "folds": ui.foldsBox.value if ui.foldsBox.value > 1 else None,
        }
        arguments = ["train", str(table), *(f"--{name}={value}" for name, value in values.items() if value)]
        if ui.overwriteBox.checked:
            arguments.append("--overwrite")
            ui.overwriteBox.checked = False  # the permission is for this run only
        return Command(arguments, self._folder / "evaluation.html")

    def _refresh(self) -> None:
        self.ui.useButton.visible = self.run.exitCode == 0

    def _useModel(self) -> None:
        slicer.util.selectModule("BAPLScorer")
        slicer.util.getModuleWidget("BAPLScorer").desk.settings.useModel(self._folder)
