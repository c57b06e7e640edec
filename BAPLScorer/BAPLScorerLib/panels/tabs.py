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
    def __init__(self, minimumWidth: int) -> None:
        """`minimumWidth` is that of the widest content to come, so that the views do not shift when it does."""
        self.widget = qt.QTabWidget()
        self.widget.minimumWidth = minimumWidth + 3 * _MARGIN
        self.widget.connect("currentChanged(int)", self._fitCurrentPage)
        self._pages: list[_Page] = []

    def add(self, title: str, panels: list[Panel], hint: str = "") -> None:
        """`hint` stands in for the panels while they have nothing to show."""
        page = _Page(qt.QWidget(), panels, qt.QLabel(hint))
        layout = qt.QVBoxLayout(page.widget)
        layout.setContentsMargins(*[_MARGIN] * 4)
        for widget in (page.hint, *(panel.widget for panel in panels)):
            layout.addWidget(widget)
        layout.addStretch(1)
        self._pages.append(page)
        self.widget.addTab(page.widget, title)
        self._fitCurrentPage()

    def turnTo(self, panel: Panel) -> None:
        self.widget.currentIndex = next(index for index, page in enumerate(self._pages) if panel in page.panels)

    def refresh(self) -> None:
        for page in self._pages:
            for panel in page.panels:
                panel.refresh()
            page.hint.visible = all(panel.widget.isHidden() for panel in page.panels)

    def _fitCurrentPage(self) -> None:
        """Otherwise every tab is as tall as the tallest."""
        for index, page in enumerate(self._pages):
            height = qt.QSizePolicy.Preferred if index == self.widget.currentIndex else qt.QSizePolicy.Ignored
            page.widget.setSizePolicy(qt.QSizePolicy.Preferred, height)
