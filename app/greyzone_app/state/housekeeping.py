"""Backups, exports, the audit trail, and the removal of a patient."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from greyzone.tasks.registry import TASKS
from greyzone.usecases import care
from greyzone.usecases.desk import Progress
from greyzone.usecases.exporting import export_cohort
from greyzone_app.state.context import Context
from greyzone_app.state.intake import Intake


class Housekeeping(QObject):
    removed = Signal()

    def __init__(self, context: Context, intake: Intake) -> None:
        super().__init__(context)
        self._context, self._intake, self._desk = context, intake, context.desk

    def back_up(self, out: Path) -> None:
        news = f"Backed up to {out}. It holds patient data, and is not encrypted."
        self._intake.work(
            lambda progress: care.back_up(self._desk, out, progress), lambda _: self._context.warned.emit(news)
        )

    def restore(self, backup: Path, workspace: Path, then: Callable[[Path], object]) -> None:
        self._intake.work(lambda _: care.restore(backup, workspace), lambda _: then(workspace))

    def export(self, task: str, out: Path) -> None:
        def work(progress: Progress) -> str:
            return export_cohort(self._desk, TASKS[task], out, progress=progress).summary

        self._intake.work(work, self._context.warned.emit)

    def remove(self, patient_id: int) -> None:
        def work() -> None:
            try:
                care.remove_patient(self._desk, patient_id)
            finally:
                self.removed.emit()

        # In this lane, it comes after any preloading that could put the patient back in the cache.
        self._context.intake.run(work, lambda _: self._context.told.emit("The patient was removed."))

    def read_audit_trail(self, then: Callable[[list[care.AuditLine]], object]) -> None:
        self._context.exchange.run(lambda: care.audit_trail(self._desk), then)

    def save_audit_trail(self, lines: list[care.AuditLine], out: Path) -> None:
        self._context.exchange.run(
            lambda: care.write_audit_trail(lines, out), lambda _: self._context.told.emit(f"Saved {out}.")
        )
