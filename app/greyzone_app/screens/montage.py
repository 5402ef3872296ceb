"""A sample's outline on evenly spaced slices, to check it at a glance."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from greyzone.domain.assessment import WindowPreset
from greyzone.tasks.sample import Sample
from greyzone_app import theme
from greyzone_app.viewer import overlays
from greyzone_app.viewer.pictures import grey_picture, slice_values
from greyzone_app.viewer.projection import Projection, edges_of, fitting_px_per_mm

_COLUMNS, _ROWS, _TILE_HEIGHT_PX = 2, 3, 78
_MARGIN_MM = 7.0


class Montage(QWidget):
    def __init__(self, sample: Sample, axis: int, window: WindowPreset) -> None:
        super().__init__()
        self._sample, self._axis, self._window = sample, axis, window
        self.setFixedHeight(_ROWS * _TILE_HEIGHT_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        image, outline = self._sample.image, self._sample.outline
        grid, box = image.geometry, outline.nonzero_box()
        around = grid.cropped(outline.nonzero_box(_MARGIN_MM))
        places = np.linspace(box[self._axis].start, box[self._axis].stop - 1, _COLUMNS * _ROWS + 2)[1:-1].round()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for tile, place in enumerate(places.astype(int).tolist()):
                width_px = self.width() / _COLUMNS
                area = QRectF(
                    tile % _COLUMNS * width_px, tile // _COLUMNS * _TILE_HEIGHT_PX, width_px - 2, _TILE_HEIGHT_PX - 2
                )
                cursor = grid.origin_lps_mm + place * grid.steps_lps_mm[self._axis]
                px_per_mm = fitting_px_per_mm(around, self._axis, area.width(), area.height())
                view = Projection.of(grid, self._axis, cursor, around.centre_lps_mm, area.center(), px_per_mm)
                painter.setClipRect(area)
                painter.fillRect(area, Qt.GlobalColor.black)
                painter.setTransform(view.to_screen)
                painter.drawImage(0, 0, grey_picture(slice_values(image, self._axis, place), self._window))
                painter.setPen(QPen(theme.outline_colour(None), 0))
                painter.drawLines(edges_of(slice_values(outline, self._axis, place)))
                painter.resetTransform()
                overlays.draw_text(painter, area.topLeft() + QPointF(3, 1), view.side_letters()[0], theme.ACCENT)
