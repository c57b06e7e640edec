"""Writing the report and the other exports."""

from collections.abc import Callable

from slicer.i18n import tr as _

from BAPLScorerLib.panels.base import Panel, absolutePath, openOutside, recall, remember, showText
from BAPLScorerLib.scene.workstation import Workstation


class ExportPanel(Panel):
    place = "export"

    def __init__(self, station: Workstation, saveRead: Callable[[], None]) -> None:
        super().__init__("Export", station)
        self._saveRead = saveRead
        self.ui.folderEdit.currentPath = recall("ExportFolder")
        self.onClick(self.ui.exportButton, self._export)
        self.onClick(self.ui.openButton, self._open)

    def refresh(self) -> None:
        station, task = self.station, self.station.tasks.current
        hasNews = station.tasks.notice is not None and station.tasks.notice.place == self.place
        self.widget.visible = (bool(station.graded) and not station.concealed) or hasNews
        self.ui.exportButton.enabled = bool(station.graded) and not station.concealed and task is None
        self.ui.openButton.enabled = station.exportFolder is not None
        self.showNotice()
        if task and task.place == self.place:
            showText(self.ui.noticeLabel, f"{task.step}…")

    def _open(self) -> None:
        if self.station.exportFolder:
            openOutside(self.station.exportFolder)

    def _export(self) -> None:
        self._saveRead()
        if not self.ui.folderEdit.currentPath:
            self.ui.folderEdit.browse()
        if text := self.ui.folderEdit.currentPath:
            folder = absolutePath(text, _("the export folder"))
            remember("ExportFolder", text)
            self.station.export(folder)
