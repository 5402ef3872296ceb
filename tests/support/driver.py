"""Drives the window as a reader would, with real mouse and key events."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QWidget

from greyzone.usecases.desk import Desk
from greyzone_app.screens.window import MainWindow
from greyzone_app.state.app import AppState
from greyzone_app.windows import application

LEFT = Qt.MouseButton.LeftButton


class Driver:
    def __init__(self, qtbot, workspace):
        application()
        self.qtbot, self.desk = qtbot, Desk(workspace, reader="first reader")
        self.window = MainWindow(AppState(self.desk))
        self.state, self.review = self.window.state, self.window.state.review
        self.crashes = []
        self.state.context.crashed.connect(self.crashes.append)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.settle()

    def close(self):
        self.window.close()
        self.window.deleteLater()
        self.desk.database.close()

    def settle(self):
        self.qtbot.waitUntil(lambda: self.state.context.idle, timeout=120_000)
        self.qtbot.wait(1)
        if self.crashes:
            raise self.crashes[0]

    def add(self, *paths):
        self.state.intake.add(paths)
        self.settle()

    def open(self, **columns):
        rows = self.state.worklist.rows
        place = next(i for i, row in enumerate(rows) if all(getattr(row, k) == v for k, v in columns.items()))
        table = self.window.worklist.table
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(place, 2)).center())
        self.qtbot.keyClick(table, Qt.Key.Key_Return)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.qtbot.keySequence(QApplication.focusWidget() or self.window, QKeySequence(key))
        self.settle()

    def command(self, key):
        self.window.commands[key].trigger()
        self.settle()

    def dialog(self, kind):
        return next(dialog for dialog in self.window.findChildren(kind) if dialog.isVisible())

    def push(self, dialog, caption):
        buttons = dialog.findChildren(QAbstractButton)
        self.qtbot.mouseClick(next(own for own in buttons if own.text().replace("&", "") == caption), LEFT)
        if not QApplication.activeModalWidget():
            self.window.activateWindow()
        self.settle()

    def pane(self, visit=0, axis=None):
        return self.window.review.panes.pane(
            self.review.visits[visit], self.state.viewport.axis if axis is None else axis
        )

    def wheel(self, pane, notches, modifiers=Qt.KeyboardModifier.NoModifier, at=None):
        at = QPointF(at or pane.rect().center())
        event = QWheelEvent(
            at,
            at,
            QPoint(),
            QPoint(0, 120 * notches),
            Qt.MouseButton.NoButton,
            modifiers,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(pane, event)

    def pixel(self, pane, point):
        """Scrolls to the point's slice, and gives its place in the pane."""
        view = pane.projection()
        self.wheel(pane, int(view.grid.nearest_index(point)[pane.axis] - view.index))
        return pane.projection().to_pixel(np.array(point)).toPoint()

    def click(self, point, pane=None):
        pane = pane or self.pane()
        self.qtbot.mouseClick(pane, LEFT, pos=self.pixel(pane, point))
        self.settle()

    def drag(self, start, end, button=LEFT):
        pane = self.pane()
        first, last = self.pixel(pane, start), self.pixel(pane, end)
        self.qtbot.mousePress(pane, button, pos=first)
        self.qtbot.mouseMove(pane, last)
        self.qtbot.mouseRelease(pane, button, pos=last)
        self.settle()

    def field(self, key):
        return self.window.review.card.widget().findChild(QWidget, key)

    def choose(self, key, value):
        box = self.field(key)
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(box.findData(value), 0))
        self.qtbot.keyClick(box.view(), Qt.Key.Key_Return)
        self.window.activateWindow()  # Off screen, there is no window manager to do it after a pop-up.
        self.settle()

    def type(self, key, text):
        field = self.field(key)
        field.setFocus()
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    @property
    def card(self):
        return "\n".join(label.text() for label in self.window.review.card.widget().findChildren(QLabel))

    @property
    def notice(self):
        return self.window.notice.text.text() if self.window.notice.isVisible() else ""
