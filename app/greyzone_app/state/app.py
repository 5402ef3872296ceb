"""All of the window's state, wired together, and the steps that span the worklist and the review."""

from PySide6.QtCore import QObject, Signal

from greyzone.domain.calls import Strategy
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, Verdict
from greyzone.domain.runs import Change
from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.desk import Desk
from greyzone_app.state.archives import Archives
from greyzone_app.state.context import Context
from greyzone_app.state.editor import Editor
from greyzone_app.state.filing import Filing
from greyzone_app.state.housekeeping import Housekeeping
from greyzone_app.state.intake import Intake
from greyzone_app.state.labelling import Labelling
from greyzone_app.state.models import Models
from greyzone_app.state.preparation import Preparation
from greyzone_app.state.reporting import Reporting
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
        self.filing = Filing(self.worklist, self.review)
        self.reporting = Reporting(self.context)
        self.archives = Archives(self.context, self.intake)
        self.housekeeping = Housekeeping(self.context, self.intake)
        self.housekeeping.removed.connect(self.worklist.reload)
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

    def remove_patient(self, row: WorklistRow) -> None:
        self.worklist_wanted.emit()
        self.housekeeping.remove(row.patient_id)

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
            self.review.refresh(self.review.show_prior)
