"""Reads the scans and outlines of a cohort table's rows, and scores them without storing anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from greyzone.cohorts.cells import csv_bytes
from greyzone.cohorts.table import Row, read_table
from greyzone.domain.calls import Call, Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.domain.scans import Skipped
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample
from greyzone.usecases import analysis
from greyzone.usecases.desk import Progress, no_progress

_UNMARKED = "it has neither a mask nor x, y and z"


@dataclass(frozen=True)
class Case:
    row: Row
    scan: analysis.Scan | None = None
    sample: Sample | None = None
    problem: str = ""

    @property
    def name(self) -> str:
        return f"row {self.row.line} ({self.row.id})"

    def skipped(self, table: Path) -> Skipped:
        return Skipped(str(self.row.image or table), f"{self.name}: {self.problem or _UNMARKED}")


def cases_of(rows: Sequence[Row], task: Task, progress: Progress) -> Iterator[Case]:
    open_scan = lru_cache(maxsize=1)(lambda image: analysis.open_scan(image, task))
    for done, row in enumerate(rows):
        progress(done, len(rows), row.id)
        try:
            scan = open_scan(row.image) if row.image else None
            yield Case(row, scan, analysis.sample_for_row(task, row, scan))
        except Refusal as error:
            yield Case(row, problem=str(error))


def labelled_samples(
    table: Path, task: Task, skipped: list[Skipped], progress: Progress
) -> tuple[list[Row], list[Sample]]:
    """Adds to `skipped` each labelled row that gives no sample."""
    labelled = [row for row in read_table(table, task.label_words, task.fact_columns) if row.label is not None]
    rows, samples = [], []
    for case in cases_of(labelled, task, progress):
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
    for case in cases_of(rows, task, progress):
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
