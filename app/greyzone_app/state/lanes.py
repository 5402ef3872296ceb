"""Work off the window's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from greyzone.domain.errors import Refusal

Result = TypeVar("Result")


class Stopped(Exception):
    """Raised by a job that was called off. Nobody is told."""


class Lane(QObject):
    """Runs jobs one at a time, in order, and hands each result back on the window's thread."""

    refused = Signal(str)
    crashed = Signal(Exception)
    _finished = Signal(object, object, object)

    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, name)
        self._closed = False
        self.pending = 0
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object] | None = None,
        on_refusal: Callable[[Refusal], object] | None = None,
    ) -> None:
        if not self._closed:
            self.pending += 1
            self._pool.submit(work).add_done_callback(lambda job: self._finished.emit(job, then, on_refusal))

    def _deliver(
        self, job: "Future[Any]", then: Callable[[Any], object] | None, on_refusal: Callable[[Refusal], object] | None
    ) -> None:
        self.pending -= 1
        if self._closed or isinstance(error := job.exception(), Stopped):
            return
        if isinstance(error, OSError):
            error = Refusal.of_file_error(error)
        if error is None:
            if then:
                then(job.result())
        elif not isinstance(error, Refusal):
            self.crashed.emit(error)
        elif on_refusal:
            on_refusal(error)
        else:
            self.refused.emit(str(error))

    def close(self, *, finish_queued: bool = False) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=not finish_queued)
