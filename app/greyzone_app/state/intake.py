"""Imports and other long jobs, in the background, with a progress bar and a way to stop them."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.desk import Progress
from greyzone.usecases.importing import ImportReport
from greyzone.usecases.intake import analyse_unasked, import_paths
from greyzone_app.state.context import Context
from greyzone_app.state.lanes import Result, Stopped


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
        self.take_in(lambda progress: import_paths(self._context.desk, paths, None, progress))

    def take_in(self, importing: Callable[[Progress], ImportReport]) -> None:
        def work(progress: Progress) -> None:
            self.finished.emit(report := importing(progress))
            analyse_unasked(self._context.desk, report, progress)

        self.work(work)

    def add_demo(self) -> None:
        def work(progress: Progress) -> WorklistRow:
            from greyzone.usecases.demo import fill_with_demo

            return fill_with_demo(self._context.desk, progress)

        self.work(work, self.demo_ready.emit)

    def work(self, job: Callable[[Progress], Result], then: Callable[[Result], object] | None = None) -> None:
        def shown() -> Result:
            self._cancelled.clear()
            try:
                self._progress(0, 0, "files")
                return job(self._progress)
            finally:
                self.progressed.emit(0, 0, "")

        self._context.intake.run(shown, then)

    def cancel(self) -> None:
        self._cancelled.set()

    def _progress(self, done: int, total: int, item: str) -> None:
        if self._cancelled.is_set() or self._context.closing:
            raise Stopped
        self.progressed.emit(done, total, item)
