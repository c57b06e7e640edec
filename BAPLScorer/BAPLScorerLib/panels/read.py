"""The physician's own read, and the label table that it can be added to."""

from dataclasses import replace

import ctk
import qt
from slicer.i18n import tr as _

from bapl.atlas import REGION_NAMES, REGIONS
from bapl.errors import BaplError
from bapl.result import PhysicianRead, RegionScore
from bapl.summary import PLAQUE_LOAD
from BAPLScorerLib.panels.base import Panel, absolutePath, recall, remember, showText
from BAPLScorerLib.panels.result import SIDES_AS_SHOWN, shortName
from BAPLScorerLib.scene.volumes import Node
from BAPLScorerLib.scene.workstation import Workstation

_NO_READ = PhysicianRead(grade=0)


class ReadPanel(Panel):
    """In the boxes, index 0 is "not given" and any other index is the score itself."""

    place = "read"

    def __init__(self, station: Workstation) -> None:
        super().__init__("Read", station)
        ui = self.ui
        self._scan: tuple[Node, int] | None = None
        self._drafts: dict[tuple[Node, int], PhysicianRead] = {}
        self.scoreBoxes = {region: ctk.ctkComboBox() for region in REGIONS}
        grid = ui.regions.layout()
        for column, side in enumerate(SIDES_AS_SHOWN, start=1):
            grid.addWidget(qt.QLabel(side.capitalize()), 0, column)
            for row, name in enumerate(REGION_NAMES, start=1):
                if column == 1:
                    grid.addWidget(qt.QLabel(shortName(name)), row, 0)
                box = self.scoreBoxes[name, side]
                box.scrollWheelEffect = box.NeverScroll  # scrolling the panel must not change a read
                box.addItems(["", _("1: none"), _("2: moderate"), _("3: pronounced")])
                box.connect("currentIndexChanged(int)", self._onRegionScored)
                grid.addWidget(box, row, column)
        ui.gradeBox.addItems(["", *(f"{grade}: {words}" for grade, words in PLAQUE_LOAD.items())])
        ui.commentEdit.setFixedHeight(ui.commentEdit.fontMetrics().height() * 3 + 10)
        ui.readerEdit.text = recall("Reader")
        ui.tableEdit.currentPath = recall("LabelTable")
        self.onClick(ui.saveButton, self._save)
        self.onClick(ui.labelButton, self._addLabel)

    def saveIfEdited(self) -> None:
        """What is on the screen is what gets exported."""
        if self._isEdited():
            self._save()

    def refresh(self) -> None:
        ui, station = self.ui, self.station
        if station.scanKey != self._scan:
            self._changeScan()
        self.widget.visible = self._scan is not None
        ui.labelButton.enabled = station.tasks.current is None
        showText(ui.savedLabel, _describe(station.record.reads if station.record else []))
        self.showNotice()

    def _changeScan(self) -> None:
        """An unsaved read stays with its own scan, and comes back with it."""
        if self._scan:
            self._drafts[self._scan] = self._entered()
        self._drafts = {scan: draft for scan, draft in self._drafts.items() if scan[0].GetScene()}
        self._scan = self.station.scanKey
        read = (self._drafts.pop(self._scan, None) if self._scan else None) or self._saved()
        scores = {(region.name, region.side): region.score for region in read.regions}
        for region, box in self.scoreBoxes.items():
            box.currentIndex = scores.get(region, 0)
        self.ui.gradeBox.currentIndex = read.grade
        self.ui.commentEdit.plainText = read.comment
        self.ui.subjectEdit.clear()

    def _entered(self) -> PhysicianRead:
        regions = tuple(RegionScore(*key, box.currentIndex) for key, box in self.scoreBoxes.items() if box.currentIndex)
        ui = self.ui
        return PhysicianRead(
            ui.gradeBox.currentIndex, regions, ui.commentEdit.plainText.strip(), ui.readerEdit.text.strip()
        )

    def _saved(self) -> PhysicianRead:
        record = self.station.record
        return record.reads[-1] if record and record.reads else _NO_READ

    def _isEdited(self) -> bool:
        """The reader's name does not count: it is whoever sits here now, also in front of a colleague's read."""
        return replace(self._entered(), reader="") != replace(self._saved(), reader="", blinded=False)

    def _onRegionScored(self) -> None:
        if highest := max(box.currentIndex for box in self.scoreBoxes.values()):
            self.ui.gradeBox.currentIndex = highest

    def _save(self) -> None:
        read = self._entered()
        if not read.grade:
            raise BaplError(_("Your read has no BAPL grade yet."))
        remember("Reader", read.reader)
        self.station.tasks.notice = None
        if self._isEdited() or read.reader != self._saved().reader:
            self.station.saveRead(read)

    def _addLabel(self) -> None:
        if self._isEdited() or self._saved() is _NO_READ:
            self._save()
        if not self.ui.tableEdit.currentPath:
            self.ui.tableEdit.browse()
        if text := self.ui.tableEdit.currentPath:
            table = absolutePath(text, _("the label table"))
            table = table if table.suffix else table.with_suffix(".csv")
            self.ui.tableEdit.currentPath = str(table)
            remember("LabelTable", str(table))
            self.requirePackages()
            self.station.addLabel(table, self.ui.subjectEdit.text.strip())


def _describe(reads: list[PhysicianRead]) -> str:
    def words(read: PhysicianRead) -> str:
        when = _("before seeing the model's") if read.blinded else _("after seeing the model's")
        return f"BAPL {read.grade}" + (f" ({read.reader})" if read.reader else "") + f", {when}"

    if not reads:
        return ""
    earlier = [_("Earlier: {read}.").format(read=words(read)) for read in reversed(reads[:-1])]
    return "\n".join([_("Saved: {read}.").format(read=words(reads[-1])), *earlier])
