"""Imports a cohort table into the workspace, or scores one without storing anything."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from greyzone.cohorts.cells import csv_bytes
from greyzone.cohorts.table import Row, read_table
from greyzone.domain.assessment import Subject
from greyzone.domain.calls import Call, Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.domain.records import LabelKind, Verdict
from greyzone.domain.scans import Acquisition, Identity, SeriesSummary, Skipped
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample
from greyzone.usecases import analysis
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.importing import ImportReport, file_volume
from greyzone.workspace import catalogue, charts
from greyzone.workspace.journal import Action, Reading

_UNMARKED = "it has neither a mask nor x, y and z"


@dataclass(frozen=True)
class _Case:
    row: Row
    scan: analysis.Scan | None = None
    sample: Sample | None = None
    problem: str = ""

    def skipped(self, table: Path) -> Skipped:
        return Skipped(str(self.row.image or table), f"{_named(self.row)}: {self.problem or _UNMARKED}")


def _cases(rows: Sequence[Row], task: Task, progress: Progress) -> Iterator[_Case]:
    open_scan = lru_cache(maxsize=1)(lambda image: analysis.open_scan(image, task))
    for done, row in enumerate(rows):
        progress(done, len(rows), row.id)
        try:
            scan = open_scan(row.image) if row.image else None
            yield _Case(row, scan, analysis.sample_for_row(task, row, scan))
        except Refusal as error:
            yield _Case(row, problem=str(error))


def labelled_samples(
    table: Path, task: Task, skipped: list[Skipped], progress: Progress
) -> tuple[list[Row], list[Sample]]:
    """Adds to `skipped` each labelled row that gives no sample."""
    labelled = [row for row in read_table(table, task.label_words, task.fact_columns) if row.label is not None]
    rows, samples = [], []
    for case in _cases(labelled, task, progress):
        if case.sample:
            rows.append(case.row)
            samples.append(case.sample)
        else:
            skipped.append(case.skipped(table))
    return rows, samples


def task_for_table(table: Path) -> Task:
    """The task whose labels and columns fit the table, or where several do, the one that suits its first scans."""
    fitting, refusals = [], []
    for task in TASKS.values():
        try:
            images = [row.image for row in read_table(table, task.label_words, task.fact_columns) if row.image]
        except Refusal as error:
            refusals.append(error)
            continue
        fitting.append((task, images))
    if not fitting:
        reasons = dict(zip(map(str, refusals), TASKS, strict=True))
        raise Refusal(
            " ".join(f"As a {name} table: {why}" if len(reasons) > 1 else why for why, name in reasons.items())
        )
    return max(fitting, key=lambda fit: len(fitting) > 1 and any(_suits(fit[0], image) for image in fit[1][:3]))[0]


def _suits(task: Task, image: Path) -> bool:
    try:
        analysis.open_scan(image, task)
    except Refusal:
        return False
    return True


def import_cohort(desk: Desk, table: Path, task: Task, report: ImportReport, progress: Progress = no_progress) -> None:
    rows = read_table(table, task.label_words, task.fact_columns)
    model = analysis.active_model(desk.folder, task)
    for case in _cases(rows, task, progress):
        if case.problem:
            report.skipped.append(case.skipped(table))
            continue
        reading = analysis.read_sample(model, task, case.sample) if case.sample else None
        with desk.database.transaction():
            filed = _file(desk, task, case)
            report.count(filed, _named(case.row), is_new=_record(desk, filed, case.row, reading))


def _named(row: Row) -> str:
    return f"row {row.line} ({row.id})"


def _file(desk: Desk, task: Task, case: _Case) -> catalogue.Filed:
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


def _record(desk: Desk, filed: catalogue.Filed, row: Row, reading: Reading | None) -> bool:
    """Stores a row's finding and label. Returns whether it added anything."""
    known = charts.cohort_findings(desk.database, filed.patient_id)
    same = next((k.finding_id for k in known if (k.cohort_id, k.series_id) == (row.id, filed.series_id)), None)
    with desk.act(filed.patient_id, "import a cohort row", undoable=False) as action:
        if reading is None:
            label = "unlabelled" if row.label is None else f"{row.label.word} {row.label_source}"
            stated = desk.chart(filed.patient_id).study(filed.study_id).answers
            # With two rows for one scan, a mark could be either one.
            label = label if stated.get("cohort_id", row.id) == row.id else "several rows"
            action.answer(Subject.STUDY, filed.study_id, "cohort_id", stated.get("cohort_id", row.id))
            action.answer(Subject.STUDY, filed.study_id, "cohort_label", label)
            return filed.is_new
        chart = desk.chart(filed.patient_id)
        if same is not None:
            finding = chart.finding(same)
            given = [old.verdict.call for old in finding.labels if old.imported] if finding else []
            if finding is None or row.label is None or row.label in given[-1:]:
                return False
            _label(action, row, finding.id, finding.outline_id)
            return True
        columns = {**row.extra, "lesion": row.lesion, "split": row.split}
        finding_id, outline_id = action.add_finding(filed.series_id, reading, row.id, columns)
        _label(action, row, finding_id, outline_id)
        visits = (chart.finding(k.finding_id) for k in known if row.lesion and k.columns["lesion"] == row.lesion)
        if (visit := next(filter(None, visits), None)) and not chart.lesion_at(visit.lesion_id, filed.study_id):
            action.match(visit.lesion_id, filed.study_id, finding_id, accepted=True)
    return True


def _label(action: Action, row: Row, finding_id: int, outline_id: int) -> None:
    if row.label is not None:
        action.label(finding_id, outline_id, Verdict(row.label.word), LabelKind(row.label_source), imported=True)


@dataclass(frozen=True)
class Prediction:
    counts: dict[str, int]
    skipped: list[Skipped]
    model_version: str


def predict_cohort(
    workspace: Path, table: Path, task: Task, strategy: Strategy, out: Path, progress: Progress = no_progress
) -> Prediction:
    """Writes one line for each row. A row that cannot be scored keeps its line, with no call and the reason."""
    rows = read_table(table, task.label_words, task.fact_columns)
    model = analysis.active_model(workspace, task)
    cutoffs = model.card.cutoffs
    prediction = Prediction({call.word: 0 for call in Call}, [], model.card.version)
    lines = [["id", "score", "p_negative", "p_unsure", "p_positive", "call", "reason"]]
    measurable = False
    for case in _cases(rows, task, progress):
        measurable |= case.sample is not None
        try:
            if case.sample is None:
                raise Refusal(case.problem or _UNMARKED)
            score = model.value(model.inputs(case.sample))
        except Refusal as error:
            prediction.skipped.append(replace(case, problem=str(error)).skipped(table))
            lines.append([case.row.id, *[""] * 5, str(error)])
            continue
        call = cutoffs.call(score, strategy).word
        prediction.counts[call] += 1
        numbers = (f"{number:.6f}" for number in (score, *cutoffs.probabilities(score).values()))
        lines.append([case.row.id, *numbers, call, ""])
    if not measurable:
        raise Refusal(f"No row of {table} could be scored. The first is {prediction.skipped[0].reason}")
    write_atomically(out, csv_bytes(lines))
    return prediction
