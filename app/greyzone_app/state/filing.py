"""Corrects where a study is filed: its date, its patient and its task."""

from collections.abc import Callable
from datetime import date

from greyzone.domain.assessment import Subject
from greyzone.domain.worklist import WorklistRow
from greyzone.usecases import comparing, reviewing
from greyzone.usecases.desk import Desk
from greyzone_app.state.review import Review
from greyzone_app.state.worklist import Worklist


class Filing:
    def __init__(self, worklist: Worklist, review: Review) -> None:
        self._worklist, self._review, self._context = worklist, review, review.context

    def set_date(self, row: WorklistRow, text: str) -> None:
        """Blank text goes back to the date in the files."""
        try:
            day = text.strip() and date.fromisoformat(text.strip()).isoformat()
        except ValueError:
            self._context.warned.emit(f'"{text}" is not a date. Write it as YYYY-MM-DD.')
            return
        self._change(
            row, lambda desk: reviewing.answer(desk, row.patient_id, Subject.STUDY, row.study_id, {"date": day})
        )

    def set_detail(self, row: WorklistRow, key: str, text: str) -> None:
        detail = {key: text.strip()}
        self._change(row, lambda desk: reviewing.answer(desk, row.patient_id, Subject.PATIENT, row.patient_id, detail))

    def link(self, row: WorklistRow, patient_id: int | None = None) -> None:
        """With no patient, it goes back to the one that it was imported with."""
        self._change(row, lambda desk: comparing.link_study(desk, row.study_id, patient_id))

    def split(self, row: WorklistRow) -> None:
        self._change(row, lambda desk: comparing.split_study(desk, row.study_id))

    def switch_task(self, task: str, row: WorklistRow) -> None:
        self._change(row, lambda desk: reviewing.switch_task(desk, row.patient_id, row.study_id, task))

    def _change(self, row: WorklistRow, work: Callable[[Desk], int | None]) -> None:
        """`work` returns the study's patient where that changes. Priors may change too, so the review reopens."""
        review = self._review

        def show(patient_id: int | None) -> None:
            self._worklist.reload()
            if review.is_open:
                current = review.study.id
                review.open(patient_id if patient_id and current == row.study_id else review.chart.patient.id, current)

        self._context.edits.run(lambda: work(self._context.desk), show)
