"""The tabs under the result, which keep the grade in sight whatever the physician is doing."""

from dataclasses import dataclass

import qt

from BAPLScorerLib.panels.base import Panel

_MARGIN = 6


@dataclass(frozen=True)
class _Page:
    widget: qt.QWidget
    panels: list[Panel]
    hint: qt.QLabel


class Tabs:
    """A bar over plain frames, because a QTabWidget is always as tall as its tallest page."""

    def __init__(self, minimumWidth: int) -> None:
        """`minimumWidth` is that of the widest content to come, so that the views do not shift when it does."""
        self.widget = qt.QWidget()
        self.widget.minimumWidth = minimumWidth + 3 * _MARGIN
        self._pages: list[_Page] = []
        self._bar = qt.QTabBar()
        self._bar.drawBase = False
        self._bar.connect("currentChanged(int)", self._showCurrentPage)
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self._bar)

    def add(self, title: str, panels: list[Panel], hint: str = "") -> None:
        """`hint` stands in for the panels while they have nothing to show."""
        page = _Page(qt.QFrame(), panels, qt.QLabel(hint))
        page.widget.frameShape = qt.QFrame.StyledPanel
        layout = qt.QVBoxLayout(page.widget)
        layout.setContentsMargins(*[_MARGIN] * 4)
        for widget in (page.hint, *(panel.widget for panel in panels)):
            layout.addWidget(widget)
        self._pages.append(page)
        self.widget.layout().addWidget(page.widget)
        self._bar.addTab(title)
        self._showCurrentPage()

    def turnTo(self, panel: Panel) -> None:
        self._bar.currentIndex = next(index for index, page in enumerate(self._pages) if panel in page.panels)

    def refresh(self) -> None:
        for page in self._pages:
            for panel in page.panels:
                panel.refresh()
            page.hint.visible = all(panel.widget.isHidden() for panel in page.panels)

    def _showCurrentPage(self) -> None:
        for index, page in enumerate(self._pages):
            page.widget.visible = index == self._bar.currentIndex
