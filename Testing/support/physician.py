"""Works BAPL Scorer's controls inside the application, as a user would."""

import time
from pathlib import Path

import qt
import slicer


def wait_until(condition, seconds=180):
    deadline, loop, timer = time.monotonic() + seconds, qt.QEventLoop(), qt.QTimer()
    timer.connect("timeout()", loop.quit)
    timer.start(5)
    while True:
        loop.exec()
        if condition():
            return
        if time.monotonic() > deadline:
            raise TimeoutError("The application did not get there in time.")


def pause(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def click(button):
    assert button.visible, f"{button.objectName} is hidden"
    assert button.enabled, f"{button.objectName} is disabled"
    button.click()


def pick(box, value):
    index = box.findData(value)
    assert index >= 0, f"{box.objectName} does not offer {value!r}"
    box.currentIndex = index
    box.activated(index)


def answer_next_dialog(answer):
    """Call `answer(dialog)` once a modal dialog is open."""

    def look():
        if dialog := slicer.app.activeModalWidget():
            answer(dialog)
        else:
            qt.QTimer.singleShot(50, look)

    look()


class Physician:
    def __init__(self, size=(1500, 1000)):
        window = slicer.util.mainWindow()
        window.showNormal()
        window.resize(*size)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)  # none without settings
        slicer.util.selectModule("BAPLScorer")
        self.desk = slicer.util.getModuleWidget("BAPLScorer").desk
        self.station = self.desk.station
        self.wait()

    def wait(self):
        wait_until(lambda: self.desk.isIdle)

    def press(self, button):
        click(button)
        self.wait()

    def open(self, panel):
        self.desk.tabs.turnTo(panel)
        self.wait()
        return panel.ui

    def close_scene(self):
        slicer.mrmlScene.Clear()
        self.wait()

    def load(self, path):
        """Through the module's own Load button, from where its file dialog ends."""
        self.desk.scan.load(Path(path))
        self.wait()
        return self.station.volume

    def add_data(self, path):
        node = slicer.util.loadVolume(str(path))
        self.wait()
        return node

    def score(self, tracer=None):
        if tracer:
            pick(self.desk.scan.ui.tracerBox, tracer)
        self.press(self.desk.scan.ui.scoreButton)
        assert self.station.result, self.desk.scan.ui.noticeLabel.text
        return self.station.result

    def drag_slab(self, position):
        slider = self.desk.slab.ui.positionSlider
        slider.sliderDown = True
        slider.sliderPosition = position
        pause(0)
        slider.sliderDown = False

    def enter_read(self, scores, comment=""):
        ui = self.open(self.desk.read)
        for region, score in scores.items():
            self.desk.read.scoreBoxes[region].currentIndex = score
        ui.commentEdit.plainText = comment
        self.press(ui.saveButton)

    def export(self, folder):
        ui = self.open(self.desk.export)
        ui.folderEdit.currentPath = str(folder)
        self.press(ui.exportButton)
        assert "was exported" in ui.noticeLabel.text, ui.noticeLabel.text
        return self.station.exportFolder
