"""What a reader does to a study: mark, correct, label, answer, undo and finish."""

from collections.abc import Mapping

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import Refusal
from greyzone.domain.records import Chart, Finding, LabelKind, Presence, Verdict
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk
from greyzone.workspace import catalogue, journal


def current(desk: Desk, patient_id: int, finding_id: int) -> tuple[Chart, Finding]:
    """The finding as it is now, which may be later than what the reader was looking at."""
    chart = desk.chart(patient_id)
    if (finding := chart.finding(finding_id)) is None:
        raise Refusal("That finding has been deleted.")
    return chart, finding


def label(desk: Desk, patient_id: int, finding_id: int, verdict: Verdict, kind: LabelKind = LabelKind.OPINION) -> None:
    with desk.act(patient_id, f"label {verdict}") as action:
        _, finding = current(desk, patient_id, finding_id)
        action.label(finding.id, finding.outline_id, verdict, kind)


def note_calls_seen(desk: Desk, findings: list[Finding]) -> None:
    """From now on, this reader's labels of these findings are not blind."""
    with desk.database.transaction():
        for finding in findings:
            journal.note_call_seen(desk.database, finding, desk.reader)


def delete(desk: Desk, patient_id: int, finding_id: int) -> None:
    with desk.act(patient_id, "delete a finding") as action:
        _, finding = current(desk, patient_id, finding_id)
        action.delete_finding(finding.id)
        # Else tracking would find it again from another visit.
        action.match(finding.lesion_id, finding.study_id, Presence.UNMATCHED, accepted=True)


def answer(desk: Desk, patient_id: int, subject: Subject, subject_id: int, answers: Mapping[str, str]) -> None:
    with desk.act(patient_id, f"set {', '.join(answers).replace('_', ' ')}") as action:
        for key, value in answers.items():
            action.answer(subject, subject_id, key, value)
        if not answers.keys().isdisjoint({"age", "sex", "date"}):
            from greyzone.usecases.outlining import follow_age_and_sex

            follow_age_and_sex(desk, patient_id, action)


def state_clear(desk: Desk, patient_id: int, study_id: int) -> None:
    """The reader's statement that there is nothing to mark. No model ever makes it."""
    with desk.act(patient_id, "state that there are no findings") as action:
        chart = desk.chart(patient_id)
        noun = TASKS[chart.study(study_id).task].wording.finding
        if any(not finding.dismissed for finding in chart.findings_in(study_id)):
            raise Refusal(f"This study has a marked {noun}. Delete it, or label it as not a {noun}, first.")
        action.answer(Subject.STUDY, study_id, "clear", "yes")


def finish(desk: Desk, patient_id: int, study_id: int) -> None:
    with desk.act(patient_id, "mark as reviewed") as action:
        action.answer(Subject.STUDY, study_id, "reviewed", "yes")


def switch_task(desk: Desk, patient_id: int, study_id: int, task: str) -> None:
    with desk.act(patient_id, f"switch a study to the {task} task", undoable=False):
        if desk.chart(patient_id).findings_in(study_id):
            raise Refusal("The task cannot be switched while the study has findings. Delete them first.")
        catalogue.set_task(desk.database, study_id, task)


def undo(desk: Desk, patient_id: int) -> str | None:
    """Returns what was undone, or None where this reader has nothing left to undo on this patient."""
    with desk.database.transaction():
        description = journal.undo_latest(desk.database, patient_id, desk.reader)
        desk.refresh(patient_id)
    return description
