"""The 3D pane: drag turns it, the wheel zooms, and a click on a finding goes to it."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from greyzone_app import theme
from greyzone_app.state.review import Review
from greyzone_app.state.volume_view import VolumeView
from greyzone_app.viewer import overlays


class VolumePane(QWidget):
    def __init__(self, review: Review, view: VolumeView) -> None:
        super().__init__()
        self._review, self._view = review, view
        self._pressed = self._last = QPointF()
        self.setMinimumSize(120, 100)
        self.setAccessibleName("3D view")
        view.changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if (picture := self._view.picture) is None or not self._review.is_open:
                painter.setPen(QColor(theme.QUIET))
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(24, 0, -24, 0), centred, self._view.status)
                return
            rows, columns, _ = picture.shape
            painter.drawImage(
                self.rect(), QImage(picture.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
            )
            area, patient = QRectF(self.rect()), self._review.chart.patient
            overlays.draw_corner(
                painter, area, list(filter(None, (patient.name, patient.external_id))), right=False, bottom=False
            )
            when = [f"CURRENT {self._review.study.date or 'undated'}", f"From the {self._view.seen_from}"]
            overlays.draw_corner(painter, area, when, right=True, bottom=False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._view.resize(self.width(), self.height())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._last = event.position() - self._last, event.position()
        self._view.turn(moved.x(), moved.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.position() == self._pressed:
            self._view.pick(event.position().x(), event.position().y())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._view.zoom(1.0015 ** event.angleDelta().y())
