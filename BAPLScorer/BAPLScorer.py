"""The BAPL Scorer module. Slicer runs this file at every start, so the rest is imported when the module is opened."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget


class BAPLScorer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("BAPL Scorer")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Nuclear Medicine")]
        parent.contributors = ["The SlicerBAPL contributors"]
        parent.helpText = _(
            "Grades the brain amyloid plaque load (BAPL 1 to 3) of an amyloid PET and measures its Centiloid. "
            "Load a scan, choose its tracer and click <b>Score BAPL</b>. Research use only; not a medical device."
        )
        parent.acknowledgementText = _("The extension's NOTICE file credits the atlases and other bundled data.")
        slicer.app.connect("startupCompleted()", self._registerSample)

    def _registerSample(self) -> None:
        if hasattr(slicer.modules, "sampledata"):
            import SampleData

            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category="BAPL",
                sampleName="Simulated amyloid PET",
                uris="bundled",
                thumbnailFileName=self.resourcePath("Icons/BAPLSample.png"),
                customDownloader=_loadSample,
            )


def _loadSample(source: Any) -> None:
    from BAPLScorerLib.panels.scan import loadSample

    loadSample()
    slicer.util.selectModule("BAPLScorer")


class BAPLScorerWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        from BAPLScorerLib.desk import Desk

        self.desk = Desk(self.layout)

    def enter(self) -> None:
        self.desk.enter()

    def exit(self) -> None:
        self.desk.exit()

    def cleanup(self) -> None:
        self.desk.close()
