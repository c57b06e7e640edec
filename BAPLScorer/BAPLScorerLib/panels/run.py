"""Starts, follows and cancels one `bapl` command. The batch panel and the trainer's panel both use it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from slicer.i18n import tr as _

from bapl.cli.main import EXIT_ERROR, EXIT_INTERRUPTED
from bapl.errors import BaplError
from bapl.export.colours import STATUS_COLOURS
from bapl.progress import ProgressLine
from BAPLScorerLib.panels.base import FORMS, Form, openOutside, showText
from BAPLScorerLib.processes import Child, childCommand


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    report: Path
    """The page to offer when the command has ended."""


class RunControls(Form):
    def __init__(self, startText: str, prepare: Callable[[], Command | None]) -> None:
        """`prepare` raises `BaplError` for a wrong form, and returns None if the user has thought better of it."""
        super().__init__(FORMS / "Run.ui")
        self.exitCode: int | None = None
        self.onChanged: Callable[[], None] = lambda: None
        self._prepare = prepare
        self._child: Child | None = None
        self._command: Command | None = None
        ui = self.ui
        ui.startButton.text = startText
        ui.logEdit.setFixedHeight(ui.logEdit.fontMetrics().height() * 11)
        ui.startButton.connect("clicked()", self._start)
        ui.cancelButton.connect("clicked()", self.stop)
        ui.openButton.connect("clicked()", lambda: self._command and openOutside(self._command.report))
        self._show("")

    @property
    def isRunning(self) -> bool:
        return self._child is not None

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self.ui.cancelButton.enabled = False
            showText(self.ui.statusLabel, _("Stopping…"))

    def _start(self) -> None:
        self.ui.logEdit.clear()
        self.exitCode = None
        try:
            self._command = self._prepare()
        except BaplError as error:
            self._show(str(error), isError=True)
            return
        if self._command is None:
            self._show("")
            return
        command = childCommand("bapl", [*self._command.arguments, "--panel"])
        self._child = Child(command, self._onLine, self._onLine, self._onFinished)
        self.ui.progressBar.setRange(0, 0)
        self._show(_("Starting…"))

    def _onLine(self, line: str) -> None:
        if progress := ProgressLine.parse(line):
            self.ui.progressBar.setRange(0, progress.total)
            self.ui.progressBar.value = progress.done
            if self.ui.cancelButton.enabled:
                showText(self.ui.statusLabel, str(progress))
        else:
            self.ui.logEdit.appendPlainText(line.removeprefix("bapl: "))
            self.ui.logEdit.visible = True

    def _onFinished(self, code: int) -> None:
        self._child, self.exitCode = None, code
        outcomes = {
            0: _("Finished."),
            EXIT_INTERRUPTED: _("Cancelled. Start again with the same folder to resume."),
            EXIT_ERROR: _("It could not be done, for the reason below."),
        }
        text = outcomes.get(code, _("Not everything could be finished. Start again with the same folder to resume."))
        self._show(text, isError=code not in (0, EXIT_INTERRUPTED))

    def _show(self, status: str, *, isError: bool = False) -> None:
        ui = self.ui
        ui.startButton.enabled = not self.isRunning
        ui.cancelButton.enabled = ui.progressBar.visible = self.isRunning
        ui.openButton.enabled = self.exitCode is not None and bool(self._command and self._command.report.is_file())
        ui.logEdit.visible = bool(ui.logEdit.plainText)
        showText(ui.statusLabel, status, STATUS_COLOURS["refused"] if isError else None)
        self.onChanged()
