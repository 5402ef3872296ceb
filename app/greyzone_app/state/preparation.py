"""What happens unasked once a study is open: models load, heads are outlined, visits are registered and tracked."""

from contextlib import suppress

from PySide6.QtCore import QObject

from greyzone.domain.errors import Refusal
from greyzone.domain.worklist import WorklistRow
from greyzone.imaging.alignment import Alignment
from greyzone.tasks.protocol import Task
from greyzone.usecases import comparing, diagnostics
from greyzone.usecases.desk import Desk
from greyzone.usecases.labelling import Queued
from greyzone.usecases.opening import OpenSeries, open_series
from greyzone.usecases.summaries import awaits_outline, main_series, refusal_of
from greyzone_app.state.lanes import Stopped
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Viewport
from greyzone_app.state.visit import Visit


class Preparation(QObject):
    def __init__(self, review: Review, viewport: Viewport) -> None:
        super().__init__(review)
        self._review, self._viewport, self._context = review, viewport, review.context
        self._tracked: dict[Visit, object] = {}
        review.visit_loaded.connect(self._outline_unasked)
        review.changed.connect(self._catch_up)

    def preload(self, row: WorklistRow | Queued) -> None:
        """Decodes and registers a study that will be opened soon."""
        self._context.intake.run(lambda: _fill_cache(self._context.desk, row))

    def _outline_unasked(self, visit: Visit) -> None:
        desk, chart, task = self._context.desk, self._review.chart, self._review.task
        self._context.analysis.run(lambda: _warm_up(desk, task), self._context.device_known.emit)
        if not awaits_outline(chart, visit.study_id, visit.series_id):
            return

        def work() -> None:
            from greyzone.usecases.outlining import outline_unasked

            outline_unasked(desk, chart.patient.id, visit.study_id, visit.series_id)

        def show(_: None) -> None:
            self._context.patient_changed.emit(chart.patient.id)
            self._review.refresh(self._review.select_any)

        self._context.told.emit("Outlining…")
        self._context.analysis.run(work, show)

    def _catch_up(self) -> None:
        visits = self._review.visits
        self._tracked = {visit: state for visit, state in self._tracked.items() if visit in visits}
        for other in visits[1:]:
            if visits[0].source and other.source:
                self._align(visits[0], other)
                self._track(visits[0], other)

    def _align(self, current: Visit, other: Visit) -> None:
        study, theirs = self._review.study, self._review.chart.study(other.study_id)
        fixed, moving = study.series_by_id(current.series_id), theirs.series_by_id(other.series_id)
        anchor = comparing.anchor_between(study, fixed, moving)
        if other.alignment_asked == (asked := (fixed.id, anchor)):
            return
        other.alignment, other.alignment_asked = None, asked

        def work() -> Alignment:
            if other not in self._review.visits:
                raise Stopped
            if not anchor and (refusal_of(study, fixed) or refusal_of(theirs, moving)):
                return Alignment.failed("A series that cannot be assessed is not registered.")
            return comparing.alignment_between(self._context.desk, study, fixed, moving)

        def show(alignment: Alignment) -> None:
            if other in self._review.visits and other.alignment_asked == asked:
                other.alignment = alignment
                self._viewport.follow_current()
                self._review.changed.emit()

        self._context.analysis.run(work, show)

    def _track(self, current: Visit, other: Visit) -> None:
        chart, alignment = self._review.chart, other.trusted_alignment
        marked = [
            (f.id, f.lesion_id, f.dismissed) for f in chart.findings if f.study_id in (current.study_id, other.study_id)
        ]
        if not (alignment and marked and current.source and other.source) or self._tracked.get(other) == (
            alignment,
            marked,
        ):
            return
        self._tracked[other] = (alignment, marked)
        patient_id = chart.patient.id
        ours = OpenSeries(patient_id, current.study_id, current.series_id, current.source)
        theirs = OpenSeries(patient_id, other.study_id, other.series_id, other.source)

        def work() -> None:
            from greyzone.usecases.tracking import track

            track(self._context.desk, ours, theirs, alignment)

        def show(_: None) -> None:
            self._context.patient_changed.emit(patient_id)
            self._review.refresh()

        self._context.analysis.run(work, show)


def _warm_up(desk: Desk, task: Task) -> str:
    from greyzone.usecases.analysis import warm_up

    warm_up(desk.folder, task)
    return diagnostics.device_name()


def _fill_cache(desk: Desk, row: WorklistRow | Queued) -> None:
    chart = desk.chart(row.patient_id)
    study = chart.study(row.study_id)
    series = main_series(chart, study)
    with suppress(Refusal):  # The reader is told when they open it.
        open_series(desk, series)
        if (prior := comparing.prior_to_show(chart, study)) and not refusal_of(study, series):
            comparing.alignment_between(desk, study, series, main_series(chart, prior))
