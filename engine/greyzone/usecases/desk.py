"""A reader at a workspace: what every use case starts from."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from platformdirs import user_data_path

from greyzone.domain.records import Chart
from greyzone.domain.worklist import WorklistRow
from greyzone.imaging.cache import ArrayCache
from greyzone.models.cards import CallCard, read_card
from greyzone.tasks.sample import Sample
from greyzone.usecases.summaries import summarise
from greyzone.workspace import charts, journal, versions, worklist
from greyzone.workspace.database import Database
from greyzone.workspace.journal import Action

Progress = Callable[[int, int, str], None]
"""Told the steps done, the steps in all, and what is being worked on. It may raise to stop the work."""


def no_progress(done: int, total: int, item: str) -> None:
    pass


def default_workspace() -> Path:
    return user_data_path("Greyzone", appauthor=False)


def active_card(workspace: Path, task: str) -> CallCard:
    return read_card(versions.active_folder(workspace, task))


class Desk:
    """Safe to share between threads."""

    def __init__(self, folder: Path, reader: str = "") -> None:
        self.folder = folder
        self.reader = reader or getpass.getuser()
        self.database = Database(folder)
        self.cache = ArrayCache(folder / "cache")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def chart(self, patient_id: int) -> Chart:
        return charts.read_chart(self.database, patient_id)

    def sample(self, outline_id: int) -> Sample:
        return journal.sample_of(self.database, outline_id)

    def worklist(self, patient_id: int | None = None) -> list[WorklistRow]:
        return worklist.read_rows(self.database, patient_id)

    @contextmanager
    def act(self, patient_id: int, description: str, *, undoable: bool = True) -> Iterator[Action]:
        """One step on one patient, saved with their worklist rows, or not at all."""
        with self.database.transaction():
            yield Action(self.database, patient_id, self.reader, description, undoable=undoable)
            self.refresh(patient_id)

    def note(self, description: str, patient_id: int | None = None) -> int:
        """A line in the audit trail that changes no chart. Returns the action's id."""
        with self.database.transaction():
            return Action(self.database, patient_id, self.reader, description, undoable=False).id

    def refresh(self, patient_id: int) -> None:
        """Brings what is derived from a patient's rows up to date. Call it in the transaction that changed them."""
        chart = self.chart(patient_id)
        if charts.number_new_lesions(self.database, chart):
            chart = self.chart(patient_id)
        for study in chart.studies:
            worklist.write_row(self.database, summarise(chart, study))
