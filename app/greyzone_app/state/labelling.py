"""The Label screen's walk through the queue."""

from PySide6.QtCore import QObject, Signal

from greyzone.domain.records import Verdict
from greyzone.usecases import reviewing
from greyzone.usecases.labelling import Queued, label_queue
from greyzone_app.state.editor import Editor
from greyzone_app.state.review import Review


class Labelling(QObject):
    changed = Signal()
    upcoming = Signal(object)
    """The case after this one, to preload."""
    ended = Signal(str)

    def __init__(self, review: Review, editor: Editor) -> None:
        super().__init__(review)
        self._review, self._editor, self._context = review, editor, review.context
        self.task = ""
        self.positives_only = False
        self.queue: list[Queued] = []
        self.place = 0
        self._labelled: list[int] = []
        """Places in the queue, in the order that they were labelled."""

    @property
    def active(self) -> bool:
        return self._review.blind and bool(self.queue)

    @property
    def done(self) -> int:
        return len(self._labelled)

    def start(self, task: str, *, positives_only: bool = False) -> None:
        self.task, self.positives_only = task, positives_only

        def begin(queue: list[Queued]) -> None:
            self.queue, self._labelled = queue, []
            self._go_to(0)

        self._context.edits.run(lambda: label_queue(self._context.desk, task, positives_first=positives_only), begin)

    def label(self, verdict: Verdict) -> None:
        finding, case, desk = self._review.selected, self.queue[self.place], self._context.desk
        if finding is None or finding.id != case.finding_id:
            self._editor.label(verdict)
            return
        call = finding.score and finding.score.call(self._context.preferences.strategy).word

        def save() -> None:
            reviewing.label(desk, case.patient_id, finding.id, verdict)
            reviewing.note_calls_seen(desk, [finding])

        def saved(_: None) -> None:
            self._context.patient_changed.emit(case.patient_id)
            self._context.told.emit(f"Last case: you said {verdict}; the model said {call}.")

        self._context.edits.run(save, saved)
        self._labelled.append(self.place)
        self.skip()

    def skip(self) -> None:
        self._go_to(self.place + 1)

    def undo(self) -> None:
        """Takes back the last label and returns to its case, unless something was done to this one since."""
        if not self._labelled or self._editor.steps_since_opening:
            self._editor.undo()
            return
        case = self.queue[place := self._labelled.pop()]
        self._context.edits.run(
            lambda: reviewing.undo(self._context.desk, case.patient_id),
            lambda _: self._context.patient_changed.emit(case.patient_id),
        )
        self._go_to(place)

    def _go_to(self, place: int) -> None:
        if place >= len(self.queue):
            self.ended.emit(
                f"The queue is finished: {self.done} labelled." if self.queue else "There is nothing left to label."
            )
            return
        self.place, case = place, self.queue[place]
        self._review.open(case.patient_id, case.study_id, to_label=case.finding_id)
        for following in self.queue[place + 1 : place + 2]:
            self.upcoming.emit(following)
        self.changed.emit()
