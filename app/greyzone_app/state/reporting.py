"""The report of one study: its draft, signing, and the ways out of Greyzone."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.usecases import signing
from greyzone.usecases.signing import Draft
from greyzone_app.state.context import Context


class Reporting(QObject):
    opened = Signal(Draft)
    changed = Signal(Draft)
    said = Signal(str, bool)
    """News for the report's own window, and whether it is a refusal."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.context = context

    def open(self, study_id: int) -> None:
        self.context.edits.run(lambda: self._draft(study_id), self.opened.emit)

    def sign(self, seen: Draft, comment: str) -> None:
        desk = self.context.desk

        def work() -> Draft:
            signing.sign(desk, seen, comment)
            return self._draft(seen.study_id)

        def show(draft: Draft) -> None:
            self.context.patient_changed.emit(draft.patient_id)
            self.changed.emit(draft)

        def refuse(error: Refusal) -> None:
            self.context.edits.run(lambda: self._draft(seen.study_id), self.changed.emit)
            self.context.edits.run(lambda: None, lambda _: self.said.emit(str(error), True))

        self.context.edits.run(work, show, refuse)

    def save_pdf(self, draft: Draft, path: Path) -> None:
        self._deliver(lambda: write_atomically(path, signing.pdf_of(self.context.desk, draft.shown)), f"Saved {path}.")

    def save_dicom(self, draft: Draft, folder: Path) -> None:
        def work() -> None:
            from greyzone.usecases.dicom_results import dicom_objects, write_dicom

            write_dicom(dicom_objects(self.context.desk, draft.study_id), folder)

        self._deliver(work, f"Saved the DICOM files in {folder}.")

    def send(self, draft: Draft, archive: str) -> None:
        def work() -> None:
            from greyzone.usecases import pacs

            pacs.send(self.context.desk, pacs.node_named(self.context.desk, archive), draft.study_id)

        self._deliver(work, f"Sent to {archive}.")

    def _draft(self, study_id: int) -> Draft:
        return signing.draft(self.context.desk, study_id, self.context.preferences.strategy)

    def _deliver(self, work: Callable[[], object], news: str) -> None:
        def fail(error: Refusal) -> None:
            self.said.emit(str(error), True)
            # The report's window may have been closed meanwhile.
            self.context.warned.emit(str(error))

        self.said.emit("Working…", False)
        self.context.exchange.run(work, lambda _: self.said.emit(news, False), fail)
