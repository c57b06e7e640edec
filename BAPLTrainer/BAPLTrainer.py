"""The BAPL Trainer module. Slicer runs this file at every start, so the rest is imported when the module is opened."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget


class BAPLTrainer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("BAPL Trainer")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Nuclear Medicine")]
        parent.dependencies = ["BAPLScorer"]
        parent.contributors = ["The SlicerBAPL contributors"]
        parent.helpText = _(
            "Trains a model for BAPL Scorer on your own site's reads, and measures it beside the bundled model on "
            "patients that it has not seen. Research use only; not a medical device."
        )
        parent.acknowledgementText = _("The extension's NOTICE file credits the atlases and other bundled data.")


class BAPLTrainerWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        from BAPLTrainerLib.panel import TrainerPanel

        self.panel = TrainerPanel()
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)

    def enter(self) -> None:
        self.panel.suggestTable()

    def cleanup(self) -> None:
        self.panel.run.stop()
