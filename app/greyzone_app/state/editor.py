"""Carries out what the reader does on the Review screen, in the order that they did it."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from greyzone.domain.assessment import Question, Subject
from greyzone.domain.errors import NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.records import Finding, LabelKind, Presence, Verdict
from greyzone.imaging.painting import Stroke
from greyzone.usecases import comparing, reviewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.opening import OpenSeries
from greyzone_app.state.lanes import Stopped
from greyzone_app.state.review import Review
from greyzone_app.state.visit import Visit

Result = TypeVar("Result")


class Editor(QObject):
    declined = Signal(str)
    """No lesion was found at a mark. `insist` outlines it anyway."""
    acted = Signal()
    finished = Signal(int)

    def __init__(self, review: Review) -> None:
        super().__init__(review)
        self._review, self._context = review, review.context
        self._declined: tuple[Visit, Mark] | None = None
        self._called_off = threading.Event()
        self.steps_since_opening = 0
        review.opened.connect(lambda: setattr(self, "steps_since_opening", 0))

    def mark(self, visit: Visit, where: Mark, hold_s: float = 0.0) -> None:
        """The outline is worked out at once, but saved only after `hold_s`, unless `call_off` comes first."""
        if visit.volume is None:
            return
        opened = OpenSeries(self._review.chart.patient.id, visit.study_id, visit.series_id, visit.volume)
        called_off = self._called_off = threading.Event()
        deadline = time.monotonic() + hold_s
        self._declined = None
        # A label key pressed while the outline is on its way must not land on the finding before it.
        self._review.select(None)

        def hold() -> None:
            if called_off.wait(deadline - time.monotonic()):
                raise Stopped

        def work(desk: Desk, _: int) -> int:
            from greyzone.usecases import outlining

            try:
                return outlining.mark(desk, opened, where, hold)
            except Refusal:
                hold()
                raise

        def refused(error: Refusal) -> None:
            if isinstance(error, NothingFound) and visit in self._review.visits:
                self._declined = (visit, where)
                self.declined.emit(str(error))
            else:
                self._context.warned.emit(str(error))

        self._do(work, lambda finding_id: self._review.select(finding_id, go_to=False), refused)

    def call_off(self) -> None:
        self._called_off.set()

    def insist(self) -> None:
        if self._declined and self._declined[0] in self._review.visits:
            self.mark(self._declined[0], replace(self._declined[1], insist=True))

    def paint(self, visit: Visit, stroke: Stroke) -> None:
        selected = self._selected()
        finding = selected and self._review.chart.lesion_at(selected.lesion_id, visit.study_id)
        if selected and (finding is None or finding.series_id != visit.series_id):
            self._context.warned.emit("The selected finding was not outlined on this series.")
        elif finding and visit.volume:
            opened = OpenSeries(self._review.chart.patient.id, visit.study_id, visit.series_id, visit.volume)

            def work(desk: Desk, _: int) -> None:
                from greyzone.usecases import outlining

                outlining.paint(desk, opened, finding.id, stroke)

            self._do(work)

    def label(self, verdict: Verdict, kind: LabelKind = LabelKind.OPINION) -> None:
        if finding := self._selected():
            self._then_tell(f"Finding {finding.number}: {kind} {verdict}.", reviewing.label, finding.id, verdict, kind)

    def delete(self) -> None:
        if finding := self._selected():
            self._then_tell(f"Finding {finding.number} deleted. Ctrl+Z brings it back.", reviewing.delete, finding.id)

    def answer(self, question: Question, value: str) -> None:
        self._then_tell("", reviewing.answer, question.subject, question.subject_id, {question.key: value})

    def confirm_proposals(self) -> None:
        if (finding := self._selected()) and (proposals := self._review.assessment(finding).confirmable):
            self._then_tell(
                f"Confirmed: {', '.join(proposals.values())}.", reviewing.answer, Subject.FINDING, finding.id, proposals
            )

    def accept(self) -> None:
        if finding := self._selected():
            self._then_tell(
                "Accepted.", comparing.accept, finding.lesion_id, [visit.study_id for visit in self._review.visits]
            )

    def relink(self, lesion_id: int, study_id: int, outcome: int | Presence) -> None:
        self._then_tell("Relinked.", comparing.relink, lesion_id, study_id, outcome)

    def align_at_crosshairs(self, *, automatic: bool = False) -> None:
        current, *others = self._review.visits
        study, chart = self._review.study, self._review.chart
        for other in others:
            series = study.series_by_id(current.series_id), chart.study(other.study_id).series_by_id(other.series_id)
            points = None if automatic else (tuple(current.cursor_lps_mm), tuple(other.cursor_lps_mm))
            self._then_tell("", comparing.align_by_point, study, series, points)

    def state_clear(self) -> None:
        self._then_tell(
            f"Stated: no {self._review.task.wording.finding}s.", reviewing.state_clear, self._review.study.id
        )

    def undo(self) -> None:
        def tell(undone: str | None) -> None:
            self._context.told.emit(f"Undone: {undone}." if undone else "There is nothing to undo for this patient.")
            self._review.select_any()

        self._do(reviewing.undo, tell)

    def finish(self) -> None:
        study_id = self._review.study.id
        self._do(
            lambda desk, patient_id: reviewing.finish(desk, patient_id, study_id),
            lambda _: self.finished.emit(study_id),
        )

    def _selected(self) -> Finding | None:
        if self._review.selected is None:
            self._context.warned.emit("Select a finding first.")
        return self._review.selected

    def _then_tell(self, news: str, usecase: Callable[..., None], *arguments: Any) -> None:
        self._do(
            lambda desk, patient_id: usecase(desk, patient_id, *arguments), lambda _: self._context.told.emit(news)
        )

    def _do(
        self,
        work: Callable[[Desk, int], Result],
        then: Callable[[Result], object] = lambda _: None,
        on_refusal: Callable[[Refusal], object] | None = None,
    ) -> None:
        patient_id, study_id = self._review.chart.patient.id, self._review.study.id

        def saved(result: Result) -> None:
            self._context.patient_changed.emit(patient_id)
            if self._review.is_open and self._review.study.id == study_id:
                self._review.refresh(lambda: then(result))

        self.steps_since_opening += -min(1, self.steps_since_opening) if work is reviewing.undo else 1
        self.acted.emit()
        self._context.edits.run(lambda: work(self._context.desk, patient_id), saved, on_refusal)
