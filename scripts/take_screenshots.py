"""Retakes Resources/Screenshots from the simulated sample: SLICER=/path/to/Slicer python scripts/take_screenshots.py"""

import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "Testing"))

WINDOW = (1360, 900)
PANEL_WIDTH = 540


def save(widget: Any, name: str) -> None:
    import ctk
    import slicer
    from PIL import Image

    from support.physician import pause

    pause(0.5)
    slicer.util.forceRenderAllViews()
    path = ROOT / "Resources" / "Screenshots" / f"{name}.png"
    ctk.ctkWidgetsUtils.grabWidget(widget).save(str(path))
    with Image.open(path) as picture:
        opaque = picture.convert("RGB")
    opaque.save(path, optimize=True)


def take_inside() -> None:
    import qt
    import slicer

    from BAPLScorerLib.panels.scan import loadSample
    from support.physician import Physician

    physician, window = Physician(WINDOW), slicer.util.mainWindow()
    desk, views = physician.desk, physician.desk.views.ui
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    window.resizeDocks([window.findChild("QDockWidget", "PanelDockWidget")], [PANEL_WIDTH], qt.Qt.Horizontal)
    loadSample()
    physician.wait()
    result = physician.score()
    save(window, "workstation")

    for button in (views.patientButton, views.outlinesBox, views.activationBox):
        physician.press(button)
    save(slicer.app.layoutManager().viewport(), "evidence")

    physician.enter_read({(region.name, region.side): region.score for region in result.regions}, "An example read.")
    save(desk.read.widget, "read")


if __name__ == "__main__":
    from support.launcher import call_in_slicer

    process = call_in_slicer(__file__, "take_inside")
    sys.exit(process.stdout if process.returncode else 0)
