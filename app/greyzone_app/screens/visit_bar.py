"""Above the panes: the patient's visits, each open visit's series, and what the reader should know about them."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from greyzone.domain.records import Series, Study
from greyzone.domain.visits import slice_mm
from greyzone.usecases.summaries import main_series, refusal_of
from greyzone_app.screens.widgets import button, column, holding, label, row
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Viewport
from greyzone_app.state.visit import Visit


class VisitBar(QWidget):
    def __init__(self, review: Review, viewport: Viewport) -> None:
        super().__init__()
        self._review, self._viewport = review, viewport
        self._strip, self._shown = QScrollArea(widgetResizable=True), object()
        self._strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._strip.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._link, self._notices = label(tone="quiet"), label(tone="warning", wrap=True)
        self.setLayout(column(row(self._strip, self._link), self._notices, margin=4, spacing=2))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        review.changed.connect(self._refresh)
        viewport.options_changed.connect(self._show_link)

    def _refresh(self) -> None:
        review = self._review
        if not review.is_open:
            return
        shown = (list(review.visits), [(study.id, study.date, len(study.series)) for study in review.chart.studies])
        if shown != self._shown:
            self._shown = shown
            if old := self._strip.takeWidget():
                old.deleteLater()
            self._strip.setWidget(chips := holding(row(*self._chips(), None)))
            scrolls = chips.sizeHint().width() > self.width() - self._link.sizeHint().width()
            self._strip.setFixedHeight(chips.sizeHint().height() + 14 * scrolls)
        notices = dict.fromkeys(notice for visit in review.visits for notice in self._notices_of(visit))
        self._notices.setText(" ".join(notices))
        self._notices.setVisible(bool(notices))
        self._show_link()

    def _chips(self) -> Iterator[QWidget]:
        review = self._review
        visits = review.chart.visits_like(review.study)
        if len(visits) > 1:
            yield label("Visits", "quiet")
            for study in reversed(visits):
                shown = bool(review.visit_of(study.id))
                chip = button(
                    study.date or f"Undated {study.description[:24]}",
                    partial(review.toggle_visit, study.id),
                    checked=shown,
                    tip=study.description,
                )
                chip.setEnabled(study.id != review.study.id)
                yield chip
        for visit in review.visits:
            study = review.chart.study(visit.study_id)
            if len(study.series) > 1 or visit is review.visits[0]:
                yield label("  Series" if visit is review.visits[0] else f"  {study.date} series", "quiet")
                for series in study.series:
                    choose = partial(review.show_series, visit, series.id)
                    yield button(
                        _caption(series), choose, checked=series.id == visit.series_id, tip=self._why(study, series)
                    )

    def _why(self, study: Study, series: Series) -> str:
        if refusal := refusal_of(study, series):
            return f"Cannot assess: {refusal}"
        if series is not main_series(self._review.chart, study):
            return ""
        marked = any(finding.series_id == series.id for finding in self._review.chart.findings)
        return f"Preselected: {'it holds the findings' if marked else self._review.task.wording.series_rule}."

    def _notices_of(self, visit: Visit) -> Iterator[str]:
        study = self._review.chart.study(visit.study_id)
        whose = "" if visit is self._review.visits[0] else f"{study.date or 'Undated visit'}: "
        if refusal := refusal_of(study, study.series_by_id(visit.series_id)):
            yield f"{whose}Cannot assess: {refusal}"
        yield from (
            whose + notice for notice in visit.notices if not whose or notice not in self._review.visits[0].notices
        )
        if visit.alignment and visit.alignment.doubt:
            yield f"{whose}{visit.alignment.doubt} To link by hand, point at one landmark in each and press Ctrl+L."

    def _show_link(self) -> None:
        others = self._review.visits[1:]
        if not others:
            state = ""
        elif not self._viewport.linked or any(v.alignment and v.alignment.doubt for v in others):
            state = "Not linked"
        elif any(visit.alignment is None for visit in others):
            state = "Registering…" if all(visit.source for visit in self._review.visits) else ""
        else:
            state = (
                "Linked by one point"
                if any(v.alignment_asked and v.alignment_asked[1] for v in others)
                else "Linked by registration"
            )
        self._link.setText(state)


def _caption(series: Series) -> str:
    summary = series.summary
    name = summary.acquisition.description[:28] or summary.acquisition.kernel or summary.plane.capitalize()
    return f"{name} · {slice_mm(summary):.3g} mm · {summary.images}" if summary.images else name
