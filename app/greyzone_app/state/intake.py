"""Imports in the background."""

import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.importing import ImportReport
from greyzone.usecases.intake import analyse_unasked, import_paths
from greyzone_app.state.context import Context
from greyzone_app.state.lanes import Stopped


class Intake(QObject):
    progressed = Signal(int, int, str)
    """Done, in all, and what is being worked on. The text is blank when the work has ended."""
    finished = Signal(ImportReport)
    demo_ready = Signal(object)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._context = context
        self._cancelled = threading.Event()

    def add(self, paths: Sequence[Path]) -> None:
        desk = self._context.desk

        def work() -> None:
            self._cancelled.clear()
            self._progress(0, 0, "files")
            try:
                report = import_paths(desk, paths, None, self._progress)
                self.finished.emit(report)
                analyse_unasked(desk, report, self._progress)
            finally:
                self.progressed.emit(0, 0, "")

        self._context.intake.run(work)

    def add_demo(self) -> None:
        def work() -> WorklistRow:
            from greyzone.usecases.demo import fill_with_demo

            try:
                return fill_with_demo(self._context.desk, self._progress)
            finally:
                self.progressed.emit(0, 0, "")

        self._context.intake.run(work, self.demo_ready.emit)

    def cancel(self) -> None:
        self._cancelled.set()

    def _progress(self, done: int, total: int, item: str) -> None:
        if self._cancelled.is_set() or self._context.closing:
            raise Stopped
        self.progressed.emit(done, total, item)
