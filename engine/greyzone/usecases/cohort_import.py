"""Imports a cohort table into the workspace, for the first time or again after it was corrected."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from greyzone.cohorts.table import Row, read_table
from greyzone.domain.assessment import Subject
from greyzone.domain.errors import Refusal
from greyzone.domain.records import Finding, LabelKind, Verdict
from greyzone.domain.scans import Acquisition, Identity, SeriesSummary
from greyzone.imaging.masks import overlap
from greyzone.tasks.protocol import Task
from greyzone.tasks.sample import Sample
from greyzone.usecases import analysis
from greyzone.usecases.cohorts import Case, cases_of
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.importing import ImportReport, file_volume
from greyzone.usecases.outlining import follow_age_and_sex
from greyzone.workspace import catalogue, charts
from greyzone.workspace.journal import Action, Reading


class _IdTaken(Refusal):
    """Sets one row aside. Any other refusal, such as a full disk, stops the table."""


def import_cohort(desk: Desk, table: Path, task: Task, report: ImportReport, progress: Progress = no_progress) -> None:
    rows = read_table(table, task.label_words, task.fact_columns)
    model = analysis.active_model(desk.folder, task)
    for case in cases_of(rows, task, progress):
        if case.problem:
            report.skipped.append(case.skipped(table))
            continue
        reading = analysis.read_sample(model, task, case.sample) if case.sample else None
        try:
            with desk.database.transaction():
                filed = _file(desk, task, case)
                with desk.act(filed.patient_id, "import a cohort row", undoable=False) as action:
                    entry = _RowEntry(desk, action, filed, case.row)
                    added = entry.record(reading) if reading else entry.await_marking()
        except _IdTaken as error:
            report.skipped.append(replace(case, problem=str(error)).skipped(table))
        else:
            report.count(filed, case.name, is_new=added)
            report.notices += [f"{case.name}: {notice}" for notice in entry.notices]


def _file(desk: Desk, task: Task, case: Case) -> catalogue.Filed:
    row = case.row
    own = case.scan.identity if case.scan else Identity()
    identity = replace(
        own,
        patient_id=row.patient,
        sex=row.sex or own.sex,
        age_years=row.age_years or own.age_years,
        study_date=row.date or own.study_date,
        study_description=own.study_description or row.id,
    )
    if case.scan:
        return file_volume(desk, case.scan.volume, identity, case.scan.files, task, site=row.site, from_table=True)
    digest = hashlib.sha256(json.dumps([row.id, dict(row.facts)]).encode()).hexdigest()
    summary = SeriesSummary(Acquisition(description="Measurements only"), 0, (0, 0, 0), "", True, False)
    entry = catalogue.Entry(
        identity, digest, summary, {}, catalogue.Source((), []), task.name, row.site, id_is_trusted=True
    )
    return catalogue.file_series(desk.database, entry)


class _RowEntry:
    """Stores one row. Its methods return whether they added or changed anything."""

    def __init__(self, desk: Desk, action: Action, filed: catalogue.Filed, row: Row) -> None:
        self._desk, self._action, self._filed, self._row = desk, action, filed, row
        self._chart = desk.chart(filed.patient_id)
        self._study = self._chart.study(filed.study_id)
        self.notices: list[str] = []

    def await_marking(self) -> bool:
        row, first_id = self._row, self._study.answers.get("cohort_id", self._row.id)
        label = "unlabelled" if row.label is None else f"{row.label.word} {row.label_source}"
        self._action.answer(Subject.STUDY, self._study.id, "cohort_id", first_id)
        # With two rows for one scan, a mark could be either one.
        self._action.answer(
            Subject.STUDY, self._study.id, "cohort_label", label if first_id == row.id else "several rows"
        )
        return self._filed.is_new or (first_id == row.id and self._restate_person())

    def record(self, reading: Reading) -> bool:
        row, chart, filed = self._row, self._chart, self._filed
        known = charts.cohort_findings(self._desk.database, filed.patient_id)
        for namesake in (own for own in known if own.cohort_id == row.id):
            finding = chart.finding(namesake.finding_id)
            if namesake.series_id == filed.series_id:
                return finding is not None and self._revise(finding, reading.sample)
            if finding and chart.study(finding.study_id).date == self._study.date and filed.is_new:
                self.notices.append("this id was imported before with another scan or volumes. Both are kept.")
        columns = {**row.extra, "lesion": row.lesion, "split": row.split}
        finding_id, outline_id = self._action.add_finding(filed.series_id, reading, row.id, columns)
        self._label(finding_id, outline_id)
        visits = (chart.finding(k.finding_id) for k in known if row.lesion and k.columns["lesion"] == row.lesion)
        if (visit := next(filter(None, visits), None)) and not chart.lesion_at(visit.lesion_id, filed.study_id):
            self._action.match(visit.lesion_id, filed.study_id, finding_id, accepted=True)
        return True

    def _revise(self, finding: Finding, sample: Sample) -> bool:
        if sample.has_image:
            shared = overlap(self._desk.sample(finding.outline_id).outline, sample.outline, of=max)
            if not shared:
                raise _IdTaken("its id already names another finding in this scan. Give it an id of its own.")
            if shared < 1 and self._row.mask:
                self.notices.append("its mask differs from the outline in the workspace, which is kept.")
        given = [old.verdict.call for old in finding.labels if old.imported]
        relabelled = self._row.label not in (None, *given[-1:])
        if relabelled:
            self._label(finding.id, finding.outline_id)
        return self._restate_person() or relabelled

    def _restate_person(self) -> bool:
        row, study, patient = self._row, self._study, self._chart.patient
        stated = (
            (Subject.STUDY, study.id, "age", study.age_years, row.age_years),
            (Subject.STUDY, study.id, "date", study.date, row.date),
            (Subject.PATIENT, patient.id, "sex", patient.sex, row.sex),
        )
        changes = [(subject, owner, key, old, new) for subject, owner, key, old, new in stated if new and new != old]
        for subject, owner_id, key, old, new in changes:
            self._action.answer(subject, owner_id, key, str(new))
            if old:
                self.notices.append(f"its {key} changed from {old} to {new}.")
        if changes:
            follow_age_and_sex(self._desk, patient.id, self._action)
        return bool(changes)

    def _label(self, finding_id: int, outline_id: int) -> None:
        if (call := self._row.label) is not None:
            kind = LabelKind(self._row.label_source)
            self._action.label(finding_id, outline_id, Verdict(call.word), kind, imported=True)
