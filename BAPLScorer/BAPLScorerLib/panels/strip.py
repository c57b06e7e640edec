"""One row of buttons: the slices of a slab from front to back, each above its vote."""

from collections.abc import Callable
from functools import partial

import qt
from slicer.i18n import tr as _

from bapl.result import SlabVote
from bapl.slabs import SLICES_PER_SLAB
from bapl.volume import Volume
from BAPLScorerLib.panels.pictures import sliceTile, sliceValues

TILE_PIXELS = 34


class Strip:
    def __init__(self, grid: qt.QGridLayout, row: int, onSlice: Callable[[float, str], None]) -> None:
        self._slab: SlabVote | None = None
        self._onSlice = onSlice
        self._caption = qt.QLabel()
        self._caption.textFormat = qt.Qt.PlainText
        self._size = qt.QSize(TILE_PIXELS, TILE_PIXELS + self._caption.fontMetrics().height() - 3)
        self.tiles = [qt.QToolButton() for _index in range(SLICES_PER_SLAB)]
        grid.addWidget(self._caption, row, 0)
        for index, tile in enumerate(self.tiles):
            tile.styleSheet = "QToolButton { border: none; padding: 0 }"
            tile.setFixedSize(self._size)
            tile.setIconSize(self._size)
            tile.setCursor(qt.QCursor(qt.Qt.PointingHandCursor))
            tile.connect("clicked()", partial(self._onTile, index))
            grid.addWidget(tile, row, index + 1)

    def show(self, slab: SlabVote | None, image: Volume, plane: str) -> None:
        """`image` is in MNI space, with white at 1. No slab hides the row."""
        self._slab = slab
        for widget in (self._caption, *self.tiles):
            widget.visible = slab is not None
        if slab is None:
            return
        self._caption.text = f"{slab.name.capitalize()}\n" + _("grade {grade}").format(grade=slab.grade)
        for tile, vote in zip(self.tiles, reversed(slab.slices), strict=True):
            tile.setIcon(qt.QIcon(sliceTile(sliceValues(image, plane, vote.position_mm), vote.grade, tile, self._size)))
            tile.toolTip = _("{0:g} mm: grade {1} (1: {2:.0%}, 2: {3:.0%}, 3: {4:.0%})").format(
                vote.position_mm, vote.grade, *vote.probabilities
            )

    def _onTile(self, index: int) -> None:
        if self._slab:
            self._onSlice(self._slab.slices[-1 - index].position_mm, self._slab.name)
