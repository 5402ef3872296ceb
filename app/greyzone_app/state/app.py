"""All of the window's state, wired together, and the steps that span the worklist and the review."""

from collections.abc import Callable
from datetime import date

from PySide6.QtCore import QObject, Signal

from greyzone.domain.assessment import Subject
from greyzone.domain.calls import Strategy
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, Verdict
from greyzone.domain.runs import Change
from greyzone.domain.worklist import WorklistRow
from greyzone.usecases import comparing, reviewing
from greyzone.usecases.desk import Desk
from greyzone_app.state.context import Context
from greyzone_app.state.editor import Editor
from greyzone_app.state.intake import Intake
from greyzone_app.state.labelling import Labelling
from greyzone_app.state.models import Models
from greyzone_app.state.preparation import Preparation
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Viewport
from greyzone_app.state.volume_view import VolumeView
from greyzone_app.state.worklist import Worklist


class AppState(QObject):
    worklist_wanted = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.context = Context(desk)
        self.worklist = Worklist(self.context)
        self.intake = Intake(self.context)
        self.review = Review(self.context)
        self.viewport = Viewport(self.review)
        self.editor = Editor(self.review)
        self.volume_view = VolumeView(self.review, self.viewport)
        self._preparation = Preparation(self.review, self.viewport)
        self.labelling = Labelling(self.review, self.editor)
        self.models = Models(self.context)
        self.labelling.upcoming.connect(self._preparation.preload)
        self.models.rescored.connect(self.worklist.reload)
        self.models.rescored.connect(self.review.refresh)
        self.editor.finished.connect(self._open_next)
        self.review.opened.connect(self._preload_next)
        self.intake.progressed.connect(self._follow_import)
        self.intake.demo_ready.connect(self.open)
        self.worklist.reload()

    def open(self, row: WorklistRow) -> None:
        self.review.open(row.patient_id, row.study_id)

    def open_change(self, change: Change) -> None:
        def show(chart: Chart) -> None:
            if finding := chart.finding(change.finding_id):
                self.review.open(change.patient_id, finding.study_id, selecting=finding.id)

        self.context.edits.run(lambda: self.context.desk.chart(change.patient_id), show)

    def label(self, verdict: Verdict) -> None:
        (self.labelling if self.labelling.active else self.editor).label(verdict)

    def undo(self) -> None:
        (self.labelling if self.labelling.active else self.editor).undo()

    def set_strategy(self, strategy: Strategy) -> None:
        preferences = self.context.preferences
        switched = strategy is not preferences.strategy
        preferences.set_strategy(strategy)
        if switched:
            way = "unsure to positive" if strategy is Strategy.SENSITIVE else "positive to unsure"
            count = self.worklist.movable
            self.context.told.emit(f"{strategy.caption}: {count:,} finding{'s' * (count != 1)} moved from {way}.")

    def switch_strategy(self) -> None:
        self.set_strategy(next(other for other in Strategy if other is not self.context.preferences.strategy))

    def set_reader(self, name: str) -> None:
        if name.strip():
            self.context.desk.reader = name.strip()
            self.context.preferences.remember("reader", name.strip())
            self.context.preferences.calls_changed.emit()

    def set_date(self, row: WorklistRow, text: str) -> None:
        """Blank text goes back to the date in the files."""
        try:
            day = text.strip() and date.fromisoformat(text.strip()).isoformat()
        except ValueError:
            self.context.warned.emit(f'"{text}" is not a date. Write it as YYYY-MM-DD.')
            return
        self._change(
            row, lambda desk: reviewing.answer(desk, row.patient_id, Subject.STUDY, row.study_id, {"date": day})
        )

    def link(self, row: WorklistRow, patient_id: int | None) -> None:
        self._change(row, lambda desk: comparing.link_study(desk, row.study_id, patient_id))

    def switch_task(self, row: WorklistRow, task: str) -> None:
        self._change(row, lambda desk: reviewing.switch_task(desk, row.patient_id, row.study_id, task))

    def align_at_crosshairs(self) -> None:
        self.editor.align_at_crosshairs()
        self.viewport.linked = True

    def mark_at_crosshair(self) -> None:
        visit, _ = self.viewport.active_pane
        self.editor.mark(visit, Mark(tuple(visit.cursor_lps_mm)))

    def close(self) -> None:
        self.review.close()
        self.context.close()
        self.volume_view.close()

    def _change(self, row: WorklistRow, work: Callable[[Desk], int | None]) -> None:
        """`work` returns the study's patient where that changes. Priors may change too, so the review reopens."""

        def show(patient_id: int | None) -> None:
            self.worklist.reload()
            if self.review.is_open:
                current = self.review.study.id
                self.review.open(
                    patient_id if patient_id and current == row.study_id else self.review.chart.patient.id, current
                )

        self.context.edits.run(lambda: work(self.context.desk), show)

    def _open_next(self, finished_study_id: int) -> None:
        if row := self.worklist.next_after(finished_study_id):
            self.open(row)
        else:
            self.worklist_wanted.emit()
            self.context.told.emit("Every study in this list has been reviewed.")

    def _preload_next(self) -> None:
        if not self.review.blind and (row := self.worklist.next_after(self.review.study.id)):
            self._preparation.preload(row)

    def _follow_import(self, done: int, total: int, item: str) -> None:
        if not item or done % max(1, total // 20) == 0:
            self.worklist.reload()
        if not item:
            self.review.refresh()
