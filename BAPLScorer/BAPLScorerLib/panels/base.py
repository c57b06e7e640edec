"""What the panels share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
import slicer.util
from slicer.i18n import tr as _

from bapl.errors import BaplError
from bapl.export.colours import STATUS_COLOURS, Colour
from bapl.tracers import TRACERS
from BAPLScorerLib import MODULE_FOLDER, packages
from BAPLScorerLib.scene.tasks import Notice, Place
from BAPLScorerLib.scene.workstation import Workstation

FORMS = MODULE_FOLDER / "Resources" / "UI"


class Form:
    def __init__(self, path: Path) -> None:
        self.widget = slicer.util.loadUI(str(path))
        self.ui = slicer.util.childWidgetVariables(self.widget)


class Panel(Form):
    place: Place = "scan"
    """Where the errors of this panel's actions are shown."""

    def __init__(self, name: str, station: Workstation) -> None:
        super().__init__(FORMS / f"{name}.ui")
        self.station = station

    def refresh(self) -> None:
        """Show the workstation's state."""

    def onClick(self, button: qt.QAbstractButton, action: Callable[[], object]) -> None:
        button.connect("clicked()", lambda: self.attempt(action))

    def attempt(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except BaplError as error:
            self.station.tasks.notice = Notice(self.place, str(error), isError=True)
            return False
        finally:
            self.station.changed()
        return True

    def requirePackages(self) -> None:
        if packages.missing(packages.scoringPackages()):
            if not packages.ensure(packages.scoringPackages()):
                raise BaplError(_("BAPL cannot work until its packages are installed."))
            self.station.tasks.notice = None
            self.station.reopen()

    def showNotice(self) -> None:
        """In `noticeLabel`: this panel's last error or success."""
        notice = self.station.tasks.notice
        if notice and notice.place == self.place:
            showText(self.ui.noticeLabel, notice.text, STATUS_COLOURS["refused"] if notice.isError else None)
        else:
            showText(self.ui.noticeLabel, "")


def showText(label: qt.QLabel, text: str, colour: Colour | None = None) -> None:
    label.text = text
    label.visible = bool(text)
    label.styleSheet = f"color: rgb{colour}; font-weight: bold" if colour else ""


def fill(box: qt.QComboBox, items: dict[str, str]) -> None:
    """`items` maps each value to its text."""
    box.clear()
    for value, text in items.items():
        box.addItem(text, value)


def choose(box: qt.QComboBox, value: str) -> None:
    box.currentIndex = max(box.findData(value), 0)


def fillTracers(box: qt.QComboBox) -> None:
    names = {code: f"{tracer.name[0].upper()}{tracer.name[1:]} ({code.upper()})" for code, tracer in TRACERS.items()}
    fill(box, {"": _("From the header"), **names})


def recall(name: str, default: Any = "") -> Any:
    converter = slicer.util.toBool if isinstance(default, bool) else str
    return slicer.util.settingsValue(f"BAPL/{name}", default, converter=converter)


def remember(name: str, value: Any) -> None:
    qt.QSettings().setValue(f"BAPL/{name}", value)


def absolutePath(text: str, what: str) -> Path:
    """A relative path would land in Slicer's own folder, where nobody would look for it."""
    path = Path(text.strip().strip('"')).expanduser()  # Windows' "Copy as path" adds the quotes
    if not path.is_absolute():
        raise BaplError(_("Give the full path of {what}.").format(what=what))
    return path


def openOutside(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
