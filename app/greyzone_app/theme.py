"""The dark theme, and the colour and shape of each flag. A call is never shown by colour alone."""

from functools import cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontDatabase, QIcon, QPainter, QPalette, QPen, QPixmap, QPolygonF
from PySide6.QtWidgets import QApplication

from greyzone.domain.worklist import Flag
from greyzone_resources import CJK_FONT, ROOT

TEXT, QUIET, ACCENT, WARNING, GRID = "#dfe4ea", "#98a2b0", "#5aa5ff", "#f2c14e", "#333a45"
_FLAG_COLOURS: dict[str, str] = {
    Flag.POSITIVE: "#ff6b5e",
    Flag.CONFLICT: "#e587ff",
    Flag.UNSURE: WARNING,
    Flag.NEGATIVE: "#4fd1b0",
    Flag.CLEAR: "#4fd1b0",
}
_SHAPES: dict[str, list[tuple[float, float]]] = {
    Flag.POSITIVE: [(0.5, 0.05), (1, 0.92), (0, 0.92)],
    Flag.UNSURE: [(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)],
    Flag.CONFLICT: [(0.05, 0.05), (0.95, 0.05), (0.05, 0.95), (0.95, 0.95)],
}
_ICON_PX = 64


def apply_theme(application: QApplication) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor("#232830"), QColor("#16191e"))
    colours = {
        role.Base: "#101317",
        role.AlternateBase: "#14171c",
        role.Highlight: "#2f6cb3",
        role.PlaceholderText: QUIET,
    }
    colours |= dict.fromkeys((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), TEXT)
    for part, colour in colours.items():
        palette.setColor(part, QColor(colour))
    for part in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor("#5c6470"))
    # Many Linux desktops have no font for Chinese, Japanese or Korean names.
    QFontDatabase.addApplicationFont(str(CJK_FONT))
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setStyleSheet((ROOT / "theme.qss").read_text(encoding="utf-8"))


def flag_colour(flag: str | None) -> QColor:
    return QColor(_FLAG_COLOURS.get(flag or "", QUIET))


def outline_colour(flag: str | None) -> QColor:
    """Grey would vanish on a scan."""
    return QColor(_FLAG_COLOURS.get(flag or "", "#38d4ff"))


def draw_flag(painter: QPainter, box: QRectF, flag: str | None) -> None:
    """A triangle is positive, a diamond unsure, a disc negative and an hourglass a conflict. The rest are rings."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    filled = flag in _SHAPES or flag == Flag.NEGATIVE
    painter.setPen(QPen(Qt.PenStyle.NoPen) if filled else QPen(flag_colour(flag), box.width() / 8))
    painter.setBrush(flag_colour(flag) if filled else Qt.BrushStyle.NoBrush)
    if flag in _SHAPES:
        painter.drawPolygon(QPolygonF([box.topLeft() + QPointF(x, y) * box.width() for x, y in _SHAPES[flag]]))
    else:
        painter.drawEllipse(box.center(), box.width() * 0.42, box.width() * 0.42)
    painter.restore()


@cache
def flag_icon(flag: str | None) -> QIcon:
    picture = QPixmap(_ICON_PX, _ICON_PX)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        draw_flag(painter, QRectF(picture.rect()).adjusted(8, 8, -8, -8), flag)
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def flag_rgb(flag: str | None) -> tuple[float, float, float]:
    colour = outline_colour(flag)
    return colour.redF(), colour.greenF(), colour.blueF()
