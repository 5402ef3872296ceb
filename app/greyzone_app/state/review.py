"""The patient under review: which visits are open, and which finding is selected."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal

from greyzone.domain.assessment import FindingAssessment, WindowPreset
from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.domain.records import Chart, Finding, Presence, Score, Study
from greyzone.domain.worklist import Flag
from greyzone.imaging.volume import Volume
from greyzone.models.cards import CallCard
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.usecases import reviewing
from greyzone.usecases.comparing import prior_to_show
from greyzone.usecases.opening import open_series
from greyzone.usecases.summaries import finding_flag, main_series, worst_first
from greyzone_app.state.context import Context
from greyzone_app.state.snapshot import Snapshot, take_snapshot
from greyzone_app.state.visit import Visit

MOST_VISITS = 3


class Review(QObject):
    opened = Signal()
    visits_changed = Signal()
    visit_loaded = Signal(object)
    """A visit has a volume to show, for the first time or in place of another."""
    changed = Signal()
    """The chart or the selection did."""
    chosen = Signal(object)
    """A finding was selected that the views should move to."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.context = context
        self.visits: list[Visit] = []
        """The current visit first."""
        self._snapshot: Snapshot | None = None
        self.blind = False
        """On the Label screen, where every call is hidden until its finding has been labelled."""
        self._opening = 0
        self._selected_id: int | None = None
        self._seen: set[tuple[str, int]] = set()
        context.preferences.calls_changed.connect(self._announce)

    @property
    def is_open(self) -> bool:
        return self._snapshot is not None

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            raise Refusal("Open a study first.")
        return self._snapshot

    @property
    def chart(self) -> Chart:
        return self.snapshot.chart

    @property
    def study(self) -> Study:
        return self.chart.study(self.visits[0].study_id)

    @property
    def task(self) -> Task:
        return TASKS[self.study.task]

    @property
    def selected(self) -> Finding | None:
        return self.chart.finding(self._selected_id) if self.is_open else None

    @property
    def card(self) -> CallCard:
        """Of the active model for the open study's task, or else for the first task."""
        return self.context.cards[self.task.name if self.is_open else next(iter(TASKS))]

    def accuracy(self, score: Score) -> str:
        if score.model_version != self.card.version:
            return f"This call is from an earlier model, {score.model_version}."
        negative, unsure, positive = self.card.measured["strategies"][self.context.preferences.strategy]["recalls"]
        matched = f"{positive:.0%} of positive, {unsure:.0%} of unsure and {negative:.0%} of negative labels"
        return f"In testing it matched {matched}."

    def is_provisional(self, lesion_id: int) -> bool:
        """Whether any visit in view has something of this lesion that the reader could accept."""
        for visit in self.visits:
            finding, absence = (
                self.chart.lesion_at(lesion_id, visit.study_id),
                self.chart.absences.get((lesion_id, visit.study_id)),
            )
            if (finding and finding.provisional) or (
                absence and absence.provisional and absence.presence is not Presence.UNMATCHED
            ):
                return True
        return False

    def visit_of(self, study_id: int) -> Visit | None:
        return next((visit for visit in self.visits if visit.study_id == study_id), None)

    def role(self, study: Study) -> str:
        if study.id == self.study.id:
            return "CURRENT"
        if not (study.date and self.study.date) or study.date == self.study.date:
            return "OTHER"
        return "PRIOR" if study.date < self.study.date else "LATER"

    def assessment(self, finding: Finding) -> FindingAssessment:
        return self.snapshot.exams[finding.study_id].findings[finding.id]

    @property
    def hides_calls(self) -> bool:
        return self.blind or self.context.preferences.hide_calls

    def flag(self, finding: Finding) -> Flag | None:
        """None while the call is hidden from this reader."""
        if finding.score and self.hides_calls and not finding.opinion_of(self.context.desk.reader):
            return None
        return finding_flag(finding, self.assessment(finding), self.context.preferences.strategy)

    def lesions(self) -> list[Finding]:
        """One finding for each lesion in view, from the current visit where it shows there, worst first."""
        leading: dict[int, Finding] = {}
        for visit in self.visits:
            marked = self.chart.findings_in(visit.study_id)
            exam = self.snapshot.exams[visit.study_id]
            for finding in worst_first(marked, exam, by_score=not self.hides_calls):
                leading.setdefault(finding.lesion_id, finding)
        return list(leading.values())

    def open(
        self, patient_id: int, study_id: int, *, to_label: int | None = None, selecting: int | None = None
    ) -> None:
        self.close()
        self.blind = to_label is not None
        opening = self._opening

        def show(snapshot: Snapshot) -> None:
            if opening != self._opening:
                return
            self._snapshot, chart = snapshot, snapshot.chart
            studies = filter(None, [chart.study(study_id), prior_to_show(chart, chart.study(study_id))])
            self.visits = [self._load(study, main_series(chart, study).id) for study in studies]
            self._selected_id = to_label or selecting or next((finding.id for finding in self.lesions()), None)
            self.opened.emit()
            self.visits_changed.emit()
            self._announce()

        self.context.edits.run(lambda: take_snapshot(self.context.desk, patient_id, (), {}), show)

    def close(self) -> None:
        self._opening += 1
        self._snapshot, self.visits, self._selected_id, self.blind = None, [], None, False
        self.visits_changed.emit()
        self.changed.emit()

    def toggle_visit(self, study_id: int) -> None:
        """Shows or hides another visit. A third one takes the place of the one that was opened first."""
        others = [visit for visit in self.visits[1:] if visit.study_id != study_id]
        if not self.visit_of(study_id):
            study = self.chart.study(study_id)
            others = [*others[-(MOST_VISITS - 2) :], self._load(study, main_series(self.chart, study).id)]
        self.visits = [self.visits[0], *sorted(others, key=lambda v: self.chart.study(v.study_id).date, reverse=True)]
        self.visits_changed.emit()
        self._announce()

    def show_prior(self) -> None:
        """For a prior that has just been imported."""
        if len(self.visits) == 1 and not self.blind and (prior := prior_to_show(self.chart, self.study)):
            self.toggle_visit(prior.id)

    def show_series(self, visit: Visit, series_id: int) -> None:
        self.visits[self.visits.index(visit)] = self._load(self.chart.study(visit.study_id), series_id)
        self.visits_changed.emit()
        self._announce()

    def select(self, finding_id: int | None, *, go_to: bool = True) -> None:
        self._selected_id = finding_id
        self._announce()
        if go_to and self.selected:
            self.chosen.emit(self.selected)

    def select_any(self) -> None:
        if self.selected is None:
            self.select_next(1)

    def select_next(self, step: int) -> None:
        if lesions := self.lesions():
            ids = [finding.lesion_id for finding in lesions]
            place = ids.index(self.selected.lesion_id) + step if self.selected and self.selected.lesion_id in ids else 0
            self.select(lesions[place % len(lesions)].id)

    def refresh(self, then: Callable[[], object] | None = None) -> None:
        """Re-reads the patient. A result that comes after another study was opened is dropped."""
        if not self.is_open:
            return
        opening, patient_id, visits, known = (
            self._opening,
            self.chart.patient.id,
            list(self.visits),
            self.snapshot.samples,
        )

        def show(snapshot: Snapshot) -> None:
            if opening == self._opening:
                self._apply(snapshot)
                if then:
                    then()

        self.context.edits.run(lambda: take_snapshot(self.context.desk, patient_id, visits, known), show)

    def _apply(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        for visit, (volume, masks) in snapshot.pictures.items():
            fresh = visit.volume is None or volume.geometry.offset_in(visit.volume.geometry) is None
            visit.masks = masks
            if fresh and visit in self.visits:
                visit.volume = volume
                self.visit_loaded.emit(visit)
        self._announce()

    def _announce(self) -> None:
        if self.is_open:
            desk = self.context.desk
            shown = [f for f in self.chart.findings if f.score and self.visit_of(f.study_id) and self.flag(f)]
            if unnoted := [finding for finding in shown if (desk.reader, finding.id) not in self._seen]:
                self._seen.update((desk.reader, finding.id) for finding in unnoted)
                self.context.edits.run(lambda: reviewing.note_calls_seen(desk, unnoted))
        self.changed.emit()

    def _load(self, study: Study, series_id: int) -> Visit:
        visit, task = Visit(study.id, series_id), TASKS[study.task]

        def read() -> tuple[Volume, tuple[str, ...], Sequence[WindowPreset]]:
            volume = open_series(self.context.desk, study.series_by_id(series_id)).upright()
            try:
                notices = task.check(volume)
            except CannotAssess:
                notices = ()
            return volume, volume.notices + notices, task.window_presets(volume)

        def show(result: tuple[Volume, tuple[str, ...], Sequence[WindowPreset]]) -> None:
            visit.source, visit.notices, visit.presets = result
            if visit in self.visits:
                self.refresh()

        def fail(error: Refusal) -> None:
            visit.status = str(error)
            self.changed.emit()

        self.context.reading.run(read, show, fail)
        return visit
