"""Lays out the panes: a column for each visit, the current one first."""

from PySide6.QtWidgets import QGridLayout, QWidget

from greyzone_app.state.editor import Editor
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Viewport
from greyzone_app.state.visit import Visit
from greyzone_app.state.volume_view import VolumeView
from greyzone_app.viewer.pane import SlicePane
from greyzone_app.viewer.volume_pane import VolumePane

_Cell = tuple[int, int, int, int]
"""Row, column, and how many of each it spans."""


class PaneGrid(QWidget):
    def __init__(self, review: Review, viewport: Viewport, editor: Editor, volume_view: VolumeView) -> None:
        super().__init__()
        self._review, self._viewport, self._editor = review, viewport, editor
        self._panes: dict[tuple[Visit, int], SlicePane] = {}
        self._volume_pane = VolumePane(review, volume_view)
        self._volume_pane.setParent(self)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        viewport.layout_changed.connect(self._arrange)

    def pane(self, visit: Visit, axis: int) -> SlicePane:
        if (visit, axis) not in self._panes:
            self._panes[visit, axis] = SlicePane(self._review, self._viewport, self._editor, visit, axis)
        return self._panes[visit, axis]

    def _cells(self) -> dict[QWidget, _Cell]:
        viewport, visits = self._viewport, self._review.visits
        if viewport.maximised:
            return {self.pane(*viewport.maximised): (0, 0, 1, 1)}
        first, second, third = [viewport.axis, *(axis for axis in range(3) if axis != viewport.axis)]
        cells: dict[QWidget, _Cell] = {}
        if viewport.three_planes and viewport.three_d and len(visits) == 1:
            panes = [*(self.pane(visits[0], axis) for axis in (first, second, third)), self._volume_pane]
            return {pane: (place // 2, place % 2, 1, 1) for place, pane in enumerate(panes)}
        if viewport.three_planes and len(visits) == 1:
            spans = {first: (0, 0, 2, 2), second: (0, 2, 1, 1), third: (1, 2, 1, 1)}
            return {self.pane(visits[0], axis): cell for axis, cell in spans.items()}
        for place, visit in enumerate(visits):
            cells[self.pane(visit, first)] = (0, 2 * place, 2 if viewport.three_planes else 3, 2)
            if viewport.three_planes:
                cells |= {
                    self.pane(visit, axis): (2, 2 * place + side, 1, 1) for side, axis in enumerate((second, third))
                }
        if viewport.three_d and visits:
            cells[self._volume_pane] = (0, 2 * len(visits), 3, 2)
        return cells

    def _arrange(self) -> None:
        cells = self._cells()
        for pane in (*self._panes.values(), self._volume_pane):
            self._grid.removeWidget(pane)
            if pane not in cells:
                pane.hide()
        for closed in [key for key in self._panes if key[0] not in self._review.visits]:
            self._panes.pop(closed).deleteLater()
        for widget, cell in cells.items():
            self._grid.addWidget(widget, *cell)
            widget.show()
        for row in range(self._grid.rowCount()):
            self._grid.setRowStretch(row, any(row < top + span for top, _, span, _ in cells.values()))
        for column in range(self._grid.columnCount()):
            self._grid.setColumnStretch(column, any(column < left + span for _, left, _, span in cells.values()))
