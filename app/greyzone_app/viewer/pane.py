"""One plane of one visit."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from greyzone.imaging.geometry import PLANES
from greyzone.imaging.volume import Volume
from greyzone_app import theme
from greyzone_app.state.editor import Editor
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import SLAB_MM, Tool, Viewport
from greyzone_app.state.visit import Visit
from greyzone_app.viewer import overlays
from greyzone_app.viewer.gestures import Gestures
from greyzone_app.viewer.pictures import grey_picture, slice_values
from greyzone_app.viewer.projection import Projection, fitting_px_per_mm


class SlicePane(QWidget):
    def __init__(self, review: Review, viewport: Viewport, editor: Editor, visit: Visit, axis: int) -> None:
        super().__init__()
        self.visit, self.axis = visit, axis
        self._review, self._viewport = review, viewport
        self._gestures = Gestures(review, viewport, editor, visit, axis)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(120, 100)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName(f"{PLANES[axis]} view")
        viewport.changed.connect(self.update)
        review.changed.connect(self.update)

    def projection(self) -> Projection | None:
        if self.visit.volume is None or self.visit not in self._review.visits:
            return None
        # Every visit takes the current one's scale, so that what looks larger is larger.
        fitted = (self._review.visits[0].source or self.visit.volume).geometry
        px_per_mm = fitting_px_per_mm(fitted, self.axis, self.width(), self.height()) * self._viewport.zoom
        middle = QRectF(self.rect()).center()
        return Projection.of(
            self.visit.volume.geometry, self.axis, self.visit.cursor_lps_mm, self.visit.focus_lps_mm, middle, px_per_mm
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            view, volume = self.projection(), self.visit.volume
            if view is None or volume is None:
                painter.setPen(QColor(theme.QUIET))
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(24, 0, -24, 0), centred, self.visit.status)
                return
            self.draw_slice(painter, view, volume)
            self._draw_marks(painter, view, volume)
            self._draw_captions(painter, view, volume)

    def draw_slice(self, painter: QPainter, view: Projection, volume: Volume) -> None:
        values = slice_values(volume, self.axis, view.index, SLAB_MM * self._viewport.slab)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self._viewport.smooth)
        painter.setTransform(view.to_screen)
        painter.drawImage(0, 0, grey_picture(values, self._viewport.window_of(self.visit), inverted=volume.inverted))
        painter.resetTransform()

    def _draw_marks(self, painter: QPainter, view: Projection, volume: Volume) -> None:
        review, viewport, gestures = self._review, self._viewport, self._gestures
        selected = review.selected
        for finding_id, mask in self.visit.masks.items() if viewport.show_outlines else ():
            if finding := review.chart.finding(finding_id):
                chosen = selected is not None and selected.lesion_id == finding.lesion_id
                overlays.draw_outline(painter, view, mask, str(finding.number), review.flag(finding), selected=chosen)
        if viewport.show_outlines:
            overlays.draw_crosshair(painter, view.to_pixel(self.visit.cursor_lps_mm), view.px_per_mm)
        for ruler in filter(None, [*self.visit.rulers, gestures.drawn_ruler()]):
            if ruler.axis == self.axis and view.shows(ruler.start_lps_mm):
                overlays.draw_ruler(painter, view, ruler, measurable=not volume.unmeasurable)
        if viewport.tool in (Tool.BRUSH, Tool.ERASER) and gestures.hover is not None:
            path = [view.to_pixel(point) for point in gestures.path] or [gestures.hover]
            overlays.draw_brush(painter, path, viewport.brush_mm * view.px_per_mm, erase=viewport.tool is Tool.ERASER)

    def _draw_captions(self, painter: QPainter, view: Projection, volume: Volume) -> None:
        area, chart = QRectF(self.rect()), self._review.chart
        study = chart.study(self.visit.study_id)
        role, window = self._review.role(study), self._viewport.window_of(self.visit)
        who = [chart.patient.name, chart.patient.external_id, "SYNTHETIC" if study.synthetic else ""]
        overlays.draw_corner(painter, area, list(filter(None, who)), right=False, bottom=False)
        when = [f"{role} {study.date or 'undated'}", volume.acquisition.description, self.image_caption()]
        colour = theme.TEXT if role == "CURRENT" else theme.WARNING
        overlays.draw_corner(painter, area, list(filter(None, when)), right=True, bottom=False, first_colour=colour)
        how = [
            self._value_caption(view, volume),
            f"MIP {SLAB_MM:g} mm" * self._viewport.slab,
            f"W {window.width:.0f}  L {window.level:.0f}",
        ]
        overlays.draw_corner(painter, area, list(filter(None, how)), right=False, bottom=True)
        if volume.sides_known:
            overlays.draw_sides(painter, area, view.side_letters())
        if not volume.unmeasurable:
            overlays.draw_scale(painter, area, view.px_per_mm)

    def image_caption(self) -> str:
        if (volume := self.visit.volume) is None:
            return ""
        index = volume.geometry.nearest_index(self.visit.cursor_lps_mm)
        place = f"{index[self.axis] + 1}/{volume.geometry.shape[self.axis]}"
        slices = volume.slices if volume is self.visit.source else None
        if slices is None or slices.upright_axis != self.axis:
            return f"{PLANES[self.axis].capitalize()} {place}"
        number = volume.image_number(volume.geometry.to_lps(index))
        return f"Im {number} ({place})" if number is not None else f"No acquired image ({place})"

    def _value_caption(self, view: Projection, volume: Volume) -> str:
        if self._gestures.hover is None or not view.grid.contains(point := view.to_patient(self._gestures.hover)):
            return ""
        index = view.grid.nearest_index(point)
        hounsfield = (volume.acquisition.modality or self._review.task.modality) == "CT"
        return f"{volume.voxels[*index]:.0f} HU" if hounsfield else f"{volume.voxels[*index]:.5g}"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if view := self.projection():
            self._gestures.press(event, view)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if view := self.projection():
            self._gestures.move(event, view)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if view := self.projection():
            self._gestures.release(event, view)
            self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if view := self.projection():
            self._gestures.double_click(event, view)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if view := self.projection():
            self._gestures.wheel(event, view)

    def leaveEvent(self, event: QEvent) -> None:
        self._gestures.hover = None
        self.update()
