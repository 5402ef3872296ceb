"""What the mouse means in a slice pane."""

import time

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent

from greyzone.domain.marks import Mark
from greyzone.imaging.geometry import Array
from greyzone.imaging.painting import Stroke
from greyzone_app.state.editor import Editor
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Tool, Viewport
from greyzone_app.state.visit import Ruler, Visit
from greyzone_app.viewer.projection import Projection

_WHEEL_NOTCH = 120
_DRAG_PX, _SHORTEST_DRAG_MM = 4, 2.0
_SECOND_CLICK_S = 0.33
"""A click is not saved for this long, in case it is half of a double click."""
_PAINTING = (Tool.BRUSH, Tool.ERASER)


class Gestures:
    def __init__(self, review: Review, viewport: Viewport, editor: Editor, visit: Visit, axis: int) -> None:
        self._review, self._viewport, self._editor, self._visit, self._axis = review, viewport, editor, visit, axis
        self.hover: QPointF | None = None
        self.path: list[Array] = []
        """Where the left button has been since it went down."""
        self._tool, self._last, self._pressed_s, self._wheel = Tool.CROSSHAIR, QPointF(), 0.0, 0

    def drawn_ruler(self) -> Ruler | None:
        drawing = len(self.path) > 1 and self._tool in (Tool.OUTLINE, Tool.RULER)
        return Ruler(self._axis, self.path[0], self.path[-1]) if drawing else None

    def press(self, event: QMouseEvent, view: Projection) -> None:
        self._viewport.active, self._last = (self._visit, self._axis), event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            pointing = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            unmarkable = self._viewport.tool is Tool.OUTLINE and not self._review.task.needs_mark
            self._tool = Tool.CROSSHAIR if pointing or unmarkable else self._viewport.tool
            self.path, self._pressed_s = [view.to_patient(event.position())], time.monotonic()
            if self._tool is Tool.CROSSHAIR:
                self._viewport.move_cursor(self._visit, self.path[0])

    def move(self, event: QMouseEvent, view: Projection) -> None:
        self.hover, moved, self._last = event.position(), event.position() - self._last, event.position()
        if event.buttons() & Qt.MouseButton.RightButton:
            self._viewport.drag_window(moved.x(), moved.y())
        elif event.buttons() & Qt.MouseButton.MiddleButton:
            shift_mm = np.array([moved.x(), moved.y()]) @ view.directions / view.px_per_mm
            self._viewport.move_focus(self._visit, self._visit.focus_lps_mm - shift_mm)
        elif self.path:
            self.path.append(view.to_patient(event.position()))
            if self._tool is Tool.CROSSHAIR:
                self._viewport.move_cursor(self._visit, self.path[-1])

    def release(self, event: QMouseEvent, view: Projection) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not self.path:
            return
        path, self.path = [*self.path, view.to_patient(event.position())], []
        line = Ruler(self._axis, path[0], path[-1])
        dragged = line.length_mm * view.px_per_mm > _DRAG_PX
        if self._tool in _PAINTING:
            stroke = Stroke(tuple(map(tuple, path)), self._viewport.brush_mm, self._axis, self._tool is Tool.ERASER)
            self._editor.paint(self._visit, stroke)
        elif self._tool is Tool.RULER and dragged:
            self._visit.rulers.append(line)
        elif self._tool is Tool.OUTLINE and dragged and line.length_mm >= _SHORTEST_DRAG_MM:
            self._viewport.move_cursor(self._visit, middle := (path[0] + path[-1]) / 2)
            self._editor.mark(self._visit, Mark(tuple(middle), line.length_mm))
        elif (under := self._visit.finding_at(path[-1])) is not None:
            self._viewport.move_cursor(self._visit, path[-1])
            self._review.select(under, go_to=False)
        elif self._tool is Tool.OUTLINE and view.grid.contains(path[0]):
            self._viewport.move_cursor(self._visit, path[0])
            self._editor.mark(self._visit, Mark(tuple(path[0])), self._pressed_s + _SECOND_CLICK_S - time.monotonic())

    def double_click(self, event: QMouseEvent, view: Projection) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self._viewport.tool in _PAINTING:
            self.press(event, view)
            return
        self._editor.call_off()
        self._viewport.set(maximised=None if self._viewport.maximised else (self._visit, self._axis))

    def wheel(self, event: QWheelEvent, view: Projection) -> None:
        self._viewport.active = (self._visit, self._axis)
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._viewport.zoom_about(
                self._visit, view.to_patient(event.position()), 1.2 ** (event.angleDelta().y() / _WHEEL_NOTCH)
            )
        elif not self.path:
            # A touchpad sends fractions of a notch.
            self._wheel += event.angleDelta().y()
            if notches := int(self._wheel / _WHEEL_NOTCH):
                self._wheel -= notches * _WHEEL_NOTCH
                self._viewport.scroll(self._visit, self._axis, notches)
