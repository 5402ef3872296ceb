"""The two drawings on the finding card: the score on its scale, and a plot with intervals."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from greyzone.domain.assessment import Plot
from greyzone.domain.calls import Call, Strategy
from greyzone.domain.records import Score
from greyzone_app import theme

_SCALE_MARGIN = 0.75
"""The scale runs this many widths of the unsure band past each end of it."""


class ScoreScale(QWidget):
    def __init__(self, score: Score, strategy: Strategy) -> None:
        super().__init__()
        self._score, self._strategy = score, strategy
        self.setFixedHeight(self.fontMetrics().height() + 18)
        self.setAccessibleName(f"Score {score.value:.2f}")

    def paintEvent(self, event: QPaintEvent) -> None:
        cutoffs, probabilities = self._score.cutoffs, self._score.cutoffs.probabilities(self._score.value)
        margin = _SCALE_MARGIN * (cutoffs.specific_above - cutoffs.negative_below)
        ends = (cutoffs.negative_below - margin, cutoffs.specific_above + margin)

        def x_of(score: float) -> float:
            return float(np.interp(score, ends, (4, self.width() - 4)))

        cuts = [
            x_of(score) for score in (ends[0], cutoffs.negative_below, cutoffs.positive_above(self._strategy), ends[1])
        ]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, call in enumerate(Call):
                painter.fillRect(
                    QRectF(cuts[place], 5, cuts[place + 1] - cuts[place] - 1, 6), theme.flag_colour(call.word)
                )
                painter.setPen(QColor(theme.QUIET))
                side = (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight)[place]
                painter.drawText(QRectF(4, 17, self.width() - 8, 30), side, f"{call.word} {probabilities[call]:.0%}")
            painter.setPen(QPen(QColor("white"), 2))
            if span := self._score.plausible_range:
                painter.drawLine(QLineF(x_of(span[0]), 8, x_of(span[1]), 8))
            painter.setBrush(QColor("black"))
            painter.drawEllipse(QPointF(x_of(self._score.value), 8), 5, 5)


class PlotView(QWidget):
    def __init__(self, plot: Plot | None) -> None:
        super().__init__()
        self.show_plot(plot)

    def show_plot(self, plot: Plot | None) -> None:
        self._plot = plot
        self.setFixedHeight(0 if plot is None else 105 if plot.x_ticks else 150)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (plot := self._plot) is None:
            return
        line_px = self.fontMetrics().height()
        everything = [(x, y) for x, *ys in plot.points for y in ys] + [
            at for curve in plot.curves.values() for at in curve
        ]
        low, high = np.min(everything, axis=0), np.max(everything, axis=0)
        pad = np.maximum(high - low, 0.01) * (0.12 if plot.x_ticks else 0.01, 0.08)
        low, high = low - pad, high + pad
        area = QRectF(self.rect()).adjusted(3.2 * line_px, line_px, -2.2 * line_px, -line_px - 2)

        def at(x: float, y: float) -> QPointF:
            across, up = ((x, y) - low) / (high - low)
            return QPointF(area.left() + across * area.width(), area.bottom() - up * area.height())

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)

            def text(point: QPointF, words: str, across: float) -> None:
                painter.setPen(QColor(theme.QUIET))
                painter.drawText(
                    point + QPointF(-across * painter.fontMetrics().horizontalAdvance(words), line_px / 3), words
                )

            for y in _round_ticks(low[1], high[1]):
                painter.setPen(QColor(theme.GRID))
                painter.drawLine(at(low[0], y), at(high[0], y))
                text(at(low[0], y) - QPointF(4, 0), f"{y:,g}", 1)
            for x, words in (plot.x_ticks or {x: f"{x:g}" for x in _round_ticks(low[0], high[0])}).items():
                text(at(x, low[1]) + QPointF(0, line_px / 2 + 2), words, 0.5)
            text(QPointF(0, line_px / 2 - 1), " by ".join(filter(None, (plot.y_label, plot.x_label))), 0)
            for name, curve in plot.curves.items():
                painter.setPen(QPen(QColor(theme.QUIET), 1))
                painter.drawPolyline([at(*point) for point in curve])
                text(at(*curve[-1]) + QPointF(4, 0), name, 0)
            painter.setPen(QPen(QColor(theme.ACCENT), 1.6))
            painter.setBrush(QColor(theme.ACCENT))
            for x, y, bottom, top in plot.points:
                painter.drawLine(at(x, bottom), at(x, top))
                painter.drawEllipse(at(x, y), 3, 3)


def _round_ticks(low: float, high: float) -> list[float]:
    unit = 10 ** np.floor(np.log10((high - low) / 4))
    step = next(unit * multiple for multiple in (1, 2, 5, 10) if (high - low) / (unit * multiple) <= 4.5)
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()
