"""The two things that the panel draws itself: the Centiloid scale and the slices of a slab."""

from itertools import pairwise

import numpy as np
import qt
from slicer.i18n import tr as _

from bapl.export.colours import SCORE_COLOURS, Colour
from bapl.result import Result
from bapl.slabs import pixel_positions
from bapl.summary import centiloid_words, centiloid_zone
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE
from bapl.volume import Array, Volume

_TILE_STRIDE = 4
_SCALE_LIMITS = (-20.0, CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE, 140.0)
_SCALE_TICKS = (CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE, 50, 100)


def inkOn(background: Colour) -> str:
    return "black" if background == SCORE_COLOURS[2] else "white"


def centiloidScale(result: Result, label: qt.QLabel, width: int) -> qt.QPixmap:
    assert result.centiloid is not None
    line = label.fontMetrics().height()
    low, high = _SCALE_LIMITS[0], _SCALE_LIMITS[-1]

    def place(centiloid: float) -> int:
        return round((min(max(centiloid, low), high) - low) / (high - low) * (width - 10)) + 5

    pixmap, painter = _canvas(label, width, 2 * line + 16)
    ink = label.palette.color(qt.QPalette.WindowText)
    painter.setPen(ink)
    for grade, (start, end) in enumerate(pairwise(_SCALE_LIMITS), start=1):
        painter.fillRect(place(start), line + 6, place(end) - place(start), 8, qt.QColor(*SCORE_COLOURS[grade]))
    for tick in _SCALE_TICKS:
        painter.drawText(qt.QRect(place(tick) - 20, line + 16, 40, line), qt.Qt.AlignCenter, f"{tick:.0f}")
    painter.fillRect(place(result.centiloid) - 2, line + 2, 4, 16, ink)
    text = _("Centiloid {value}: {zone} (SUVR {suvr:.2f}; {calibration})").format(
        value=centiloid_words(result.centiloid),
        zone=centiloid_zone(result.centiloid),
        suvr=result.suvr,
        calibration=result.centiloid_calibration,
    )
    label.accessibleName = label.toolTip = text
    painter.drawText(qt.QRect(0, 0, width, line), qt.Qt.AlignLeft, text)
    painter.end()
    return pixmap


def sliceValues(image: Volume, plane: str, position: float) -> Array:
    """The network's view of a slice, coarsely: a tile is far smaller than what `cut_slices` gives."""
    isCoronal = plane == "coronal"
    rows, columns = (axis[1::_TILE_STRIDE] for axis in pixel_positions("coronal" if isCoronal else "axial"))
    across, up, depth = np.broadcast_arrays(columns, rows[:, None], position)
    return image.sample(np.stack((across, depth, up) if isCoronal else (across, up, depth), axis=-1))


def sliceTile(values: Array, grade: int | None, widget: qt.QWidget, size: qt.QSize) -> qt.QPixmap:
    """A square slice from 0 to 1, with the patient's left first, above a bar that gives its vote."""
    grey = (np.clip(values[:, ::-1], 0, 1) * 255).astype(np.uint8)
    picture = qt.QPixmap()
    picture.loadFromData(qt.QByteArray(b"P5 %d %d 255\n" % grey.shape[::-1] + grey.tobytes()))
    side, ratio = size.width(), widget.devicePixelRatioF()
    pixmap, painter = _canvas(widget, side, size.height())
    picture = picture.scaled(
        round(side * ratio), round(side * ratio), qt.Qt.KeepAspectRatio, qt.Qt.SmoothTransformation
    )
    painter.drawPixmap(qt.QRect(0, 0, side, side), picture)
    if grade:
        bar = qt.QRect(0, side, side, size.height() - side)
        painter.fillRect(bar, qt.QColor(*SCORE_COLOURS[grade]))
        painter.setPen(qt.QColor(inkOn(SCORE_COLOURS[grade])))
        painter.drawText(bar, qt.Qt.AlignCenter, str(grade))
    painter.end()
    return pixmap


def _canvas(widget: qt.QWidget, width: int, height: int) -> tuple[qt.QPixmap, qt.QPainter]:
    ratio = widget.devicePixelRatioF()
    pixmap = qt.QPixmap(round(width * ratio), round(height * ratio))
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter(pixmap)
    painter.setFont(widget.font)
    return pixmap, painter
