"""What is drawn over a slice."""

from functools import lru_cache

from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QGuiApplication, QPainter, QPen, QPixmap

from greyzone.imaging.volume import Volume
from greyzone_app import theme
from greyzone_app.state.visit import Ruler
from greyzone_app.viewer.projection import Projection, edges_of, in_plane_axes

_MARGIN_PX, _WIDEST_CAPTION_PX = 6, 400
_BACKING = QColor(0, 0, 0, 150)
_CROSSHAIR_GAP_MM, _CROSSHAIR_GAP_PX = 14.0, 16.0
_SCALE_LENGTHS_MM = (100, 50, 20, 10, 5, 2, 1)


@lru_cache(maxsize=512)
def _caption(text: str, colour: str, most_px: int, scale: float) -> QPixmap:
    """On a dark backing, to read over white tissue as over black. Drawn once, since most captions never change."""
    metrics = QFontMetrics(QGuiApplication.font())
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, most_px)
    picture = QPixmap(QSize(metrics.horizontalAdvance(text) + 4, metrics.height()) * scale)
    picture.setDevicePixelRatio(scale)
    picture.fill(_BACKING)
    with QPainter(picture) as painter:
        painter.setPen(QColor(colour))
        painter.drawText(2, metrics.ascent(), text)
    return picture


def draw_text(painter: QPainter, at: QPointF, text: str, colour: str = theme.TEXT) -> None:
    """`at` is the top left."""
    painter.drawPixmap(at.toPoint(), _caption(text, colour, _WIDEST_CAPTION_PX, painter.device().devicePixelRatioF()))


def draw_corner(
    painter: QPainter, area: QRectF, lines: list[str], *, right: bool, bottom: bool, first_colour: str = theme.TEXT
) -> None:
    scale, most_px = painter.device().devicePixelRatioF(), int(area.width() * (0.58 if right else 0.42) - _MARGIN_PX)
    for row, line in enumerate(lines):
        picture = _caption(line, theme.TEXT if row else first_colour, most_px, scale)
        width, height = picture.width() / scale, picture.height() / scale
        top = area.bottom() - _MARGIN_PX - (len(lines) - row) * height if bottom else _MARGIN_PX + row * height
        painter.drawPixmap(int(area.right() - _MARGIN_PX - width if right else _MARGIN_PX), int(top), picture)


def draw_sides(painter: QPainter, area: QRectF, letters: list[str]) -> None:
    height = painter.fontMetrics().height()
    middle = area.center() - QPointF(height / 4, height / 2)
    places = (
        (_MARGIN_PX, middle.y()),
        (area.right() - height, middle.y()),
        (middle.x(), 2),
        (middle.x(), area.bottom() - height - 2),
    )
    for letter, (x, y) in zip(letters, places, strict=True):
        draw_text(painter, QPointF(x, y), letter, theme.ACCENT)


def draw_scale(painter: QPainter, area: QRectF, px_per_mm: float) -> None:
    length_mm = next((length for length in _SCALE_LENGTHS_MM if length * px_per_mm < area.width() / 5), 1)
    end = area.bottomRight() - QPointF(_MARGIN_PX, _MARGIN_PX + painter.fontMetrics().height() + 4)
    start, tick = end - QPointF(length_mm * px_per_mm, 0), QPointF(0, 4)
    painter.setPen(QColor(theme.TEXT))
    painter.drawLines([QLineF(start, end), QLineF(start, start - tick), QLineF(end, end - tick)])
    draw_corner(painter, area, [f"{length_mm} mm"], right=True, bottom=True)


def draw_crosshair(painter: QPainter, at: QPointF, px_per_mm: float) -> None:
    """Short and open in the middle, so that it never hides what it points at."""
    gap_px = max(_CROSSHAIR_GAP_MM * px_per_mm, _CROSSHAIR_GAP_PX)
    painter.setPen(QColor(theme.ACCENT))
    ways = (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1))
    painter.drawLines([QLineF(at + way * gap_px, at + way * (gap_px + 18)) for way in ways])


def draw_outline(
    painter: QPainter, view: Projection, mask: Volume, number: str, flag: str | None, *, selected: bool
) -> None:
    first = view.grid.to_index(mask.geometry.origin_lps_mm).round().astype(int)
    if not 0 <= (index := view.index - first[view.axis]) < mask.geometry.shape[view.axis]:
        return
    edges = [
        view.to_screen.map(edge)
        for edge in edges_of(mask.voxels.take(index, view.axis), *first[list(in_plane_axes(view.axis))])
    ]
    if not edges:
        return
    painter.setPen(QPen(theme.outline_colour(flag), 1.6 if selected else 1.0))
    painter.drawLines(edges)
    corner = QPointF(max(edge.x2() for edge in edges) + 4, min(edge.y1() for edge in edges) - 14)
    theme.draw_flag(painter, QRectF(corner.x(), corner.y() + 3, 10, 10), flag)
    draw_text(painter, corner + QPointF(12, 0), number, theme.outline_colour(flag).name())


def draw_ruler(painter: QPainter, view: Projection, ruler: Ruler, *, measurable: bool) -> None:
    line = QLineF(view.to_pixel(ruler.start_lps_mm), view.to_pixel(ruler.end_lps_mm))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme.ACCENT), 1.4))
    painter.drawLine(line)
    for end in (line.p1(), line.p2()):
        painter.drawEllipse(end, 1.5, 1.5)
    painter.restore()
    draw_text(
        painter, line.p2() + QPointF(8, 2), f"{ruler.length_mm:.1f} mm" if measurable else "no scale", theme.ACCENT
    )


def draw_brush(painter: QPainter, path: list[QPointF], radius_px: float, *, erase: bool) -> None:
    colour = QColor("#ff6b5e" if erase else theme.ACCENT)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(colour)
    painter.drawEllipse(path[-1], radius_px, radius_px)
    colour.setAlpha(90)
    painter.setPen(QPen(colour, 2 * radius_px, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
    painter.drawPolyline(path)
    painter.restore()
