"""The grade, its status, Centiloid and the regional table."""

import qt
from slicer.i18n import tr as _

from bapl.atlas import REGION_NAMES
from bapl.export.colours import SCORE_COLOURS, STATUS_COLOURS, Colour
from bapl.result import Result
from bapl.summary import STATUS_WORDS, headline, tracer_words
from BAPLScorerLib.panels.base import Panel, showText
from BAPLScorerLib.panels.pictures import centiloidScale, inkOn
from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.workstation import Workstation

SIDES_AS_SHOWN = ("right", "left")
"""The patient's right is on the left, as in the views."""

_NEUTRAL: Colour = (105, 105, 105)
_SCROLL_BAR_ROOM = 24
_TINT = 45
_COLUMNS_PER_SIDE = 3


class ResultPanel(Panel):
    def __init__(self, station: Workstation, viewer: Viewer) -> None:
        super().__init__("Result", station)
        self._viewer = viewer
        self._drawn: Result | None = None
        table = self.ui.regionTable
        table.rowCount, table.columnCount = len(REGION_NAMES), len(SIDES_AS_SHOWN) * _COLUMNS_PER_SIDE
        table.setVerticalHeaderLabels([shortName(name) for name in REGION_NAMES])
        table.setHorizontalHeaderLabels([_("Right"), "SUVR", _("Raised"), _("Left"), "SUVR", _("Raised")])
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        rowHeight = table.fontMetrics().height() + 7
        table.verticalHeader().minimumSectionSize = table.verticalHeader().defaultSectionSize = rowHeight
        table.horizontalHeader().setFixedHeight(rowHeight)
        table.setFixedHeight(rowHeight * (len(REGION_NAMES) + 1) + 2 * table.frameWidth)
        table.connect("cellClicked(int,int)", self._onCell)
        table.verticalHeader().connect("sectionClicked(int)", self._onRow)
        self.onClick(self.ui.revealButton, station.reveal)

    def refresh(self) -> None:
        ui, station, result = self.ui, self.station, self.station.result
        self.widget.visible = result is not None
        ui.revealButton.visible = station.concealed
        ui.details.visible = bool(station.graded) and not station.concealed
        if result is None:
            for label in (ui.sourceLabel, ui.headlineLabel, ui.statusLabel, ui.reasonsLabel):
                label.clear()
            return
        ui.sourceLabel.text = self._source(result)
        if station.concealed:
            self._showHeadline(_("Hidden until you save your read"), _NEUTRAL)
            showText(ui.statusLabel, "")
            showText(ui.reasonsLabel, "")
            return
        self._showHeadline(headline(result), SCORE_COLOURS[result.network.grade] if result.network else _NEUTRAL)
        showText(ui.statusLabel, self._status(result) if result.network else "", STATUS_COLOURS[result.status])
        showText(ui.reasonsLabel, "\n".join(f"• {reason}" for reason in result.reasons))
        if result != self._drawn:
            self._drawn = result
            self._showDetails(result)

    def _source(self, result: Result) -> str:
        name, source = self.station.volume.GetName(), result.input
        parts = [name if source.name.startswith(name) else f"{name} ({source.name})"]
        if result.tracer:
            parts.append(tracer_words(result))
        if source.frames and source.frames > 1:
            parts.append(_("{used} of {all} frames").format(used=source.frames_used, all=source.frames))
        return ", ".join(parts)

    def _status(self, result: Result) -> str:
        parts = [_("Status: {status}").format(status=STATUS_WORDS[result.status])]
        if result.network and self.station.record and self.station.record.options["slab"] is not None:
            parts.append(_("Graded from one slab only ({name})").format(name=result.network.slabs[0].name))
        if read := result.physician_read:
            parts.append(_("Your read: BAPL {grade}").format(grade=read.grade))
        return ". ".join(parts) + "."

    def _showHeadline(self, text: str, colour: Colour) -> None:
        label = self.ui.headlineLabel
        label.text = text
        size = round(self.widget.font.pointSizeF() * 1.25)
        label.styleSheet = f"background: rgb{colour}; color: {inkOn(colour)}; font-weight: bold; font-size: {size}pt"

    def _showDetails(self, result: Result) -> None:
        if not (result.network and result.model and result.registration):
            return
        ui = self.ui
        ui.scaleLabel.setPixmap(centiloidScale(result, ui.scaleLabel, self.widget.parent().width - _SCROLL_BAR_ROOM))
        for region in result.regions:
            items = [*map(qt.QTableWidgetItem, (str(region.score), f"{region.suvr:.2f}", f"{region.raised_share:.0%}"))]
            items[0].setForeground(qt.QBrush(qt.QColor(inkOn(SCORE_COLOURS[region.score]))))
            for column, item in enumerate(items, start=SIDES_AS_SHOWN.index(region.side) * _COLUMNS_PER_SIDE):
                item.setTextAlignment(qt.Qt.AlignCenter)
                opacity = 255 if item is items[0] else _TINT
                item.setBackground(qt.QBrush(qt.QColor(*SCORE_COLOURS[region.score], opacity)))
                ui.regionTable.setItem(REGION_NAMES.index(region.name), column, item)
        method = _("Model {model}, on the {device}. {origin} Registration: {engine}, fit {fit:.2f}. {notice}")
        ui.methodLabel.text = method.format(
            model=result.model.name,
            device="GPU" if result.network.device == "cuda" else "CPU",
            origin=result.model.origin,
            engine=result.registration.engine,
            fit=result.registration.fit,
            notice=result.notice,
        )

    def _onCell(self, row: int, column: int) -> None:
        self.attempt(lambda: self._viewer.jumpToRegion(REGION_NAMES[row], SIDES_AS_SHOWN[column // _COLUMNS_PER_SIDE]))

    def _onRow(self, row: int) -> None:
        if result := self.station.graded:
            sides = [region for region in result.regions if region.name == REGION_NAMES[row]]
            worse = max(sides, key=lambda region: (region.raised_share, region.suvr))
            self.attempt(lambda: self._viewer.jumpToRegion(worse.name, worse.side))


def shortName(region: str) -> str:
    return region.replace("posterior cingulate and ", "post. cingulate, ").capitalize()
