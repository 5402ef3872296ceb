"""The Models screen's state: the plan, a running Retrain, and the versions."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from greyzone.domain.errors import Refusal
from greyzone.domain.runs import RunReport, Step
from greyzone.tasks.registry import TASKS
from greyzone.usecases import model_versions, retraining
from greyzone.usecases.desk import Desk
from greyzone.usecases.model_versions import Version
from greyzone_app.state.context import Context
from greyzone_app.state.lanes import Stopped


class Models(QObject):
    changed = Signal()
    progressed = Signal()
    rescored = Signal()
    _stepped = Signal(Step)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._context = context
        self._cancelled = threading.Event()
        self._started_s = 0.0
        self.task = next(iter(TASKS))
        self.plan: list[str] = []
        self.versions: list[Version] = []
        self.can_roll_back = False
        self.step: Step | None = None
        """None unless a Retrain is running."""
        self.curves: dict[str, list[float]] = {}
        """The loss of each epoch, by stage."""
        self.message = ""
        self._stepped.connect(self._note_step)
        self._rescore()

    @property
    def seconds_left(self) -> float | None:
        if self.step is None or self.step.share_done < 0.15:
            return None
        return (time.monotonic() - self._started_s) * (1 / self.step.share_done - 1)

    def load(self, task: str | None = None) -> None:
        self.task = task = task or self.task
        desk = self._context.desk

        def read() -> tuple[list[str], list[Version], bool]:
            return (
                retraining.plan_lines(desk, task),
                model_versions.list_versions(desk, task),
                model_versions.can_roll_back(desk, task),
            )

        def show(found: tuple[list[str], list[Version], bool]) -> None:
            self.plan, self.versions, self.can_roll_back = found
            self.changed.emit()

        # A Retrain may end while another task's models are in view.
        self._context.edits.run(self._context.read_cards, self._context.cards.update)
        self._context.edits.run(read, show)

    def retrain(self, *, from_scratch: bool = False) -> None:
        task = self.task
        self._cancelled.clear()
        self.step, self.curves, self.message, self._started_s = Step(0, "Starting"), {}, "", time.monotonic()

        def tell(step: Step) -> None:
            if self._context.closing:
                raise Stopped
            if self._cancelled.is_set():
                raise Refusal("Retrain was cancelled. Nothing has changed.")
            self._stepped.emit(step)

        def work() -> RunReport:
            try:
                return retraining.retrain(self._context.desk, task, from_scratch=from_scratch, tell=tell)
            finally:
                self._stepped.emit(Step(1, ""))

        self._context.training.run(
            work, lambda report: self._conclude(report.headline), lambda why: self._conclude(str(why))
        )
        self.changed.emit()

    def cancel(self) -> None:
        self._cancelled.set()

    def activate(self, version: str) -> None:
        self._change(lambda desk, task: model_versions.activate(desk, task, version), f"{version} is now active.")

    def roll_back(self) -> None:
        self._change(model_versions.roll_back, "Rolled back to the model before.")

    def export(self, version: str, out: Path) -> None:
        self._change(
            lambda desk, _: model_versions.export_version(desk, version, out), f"Wrote {out}. It holds no patient data."
        )

    def add(self, path: Path) -> None:
        self._change(lambda desk, _: model_versions.import_version(desk, path), "Imported. Activate it to use it.")

    def _change(self, work: Callable[[Desk, str], object], news: str) -> None:
        task = self.task
        self._context.edits.run(lambda: work(self._context.desk, task), lambda _: self._conclude(news))

    def _note_step(self, step: Step) -> None:
        self.step = step if step.stage else None
        if step.loss is not None:
            self.curves.setdefault(step.stage, []).append(step.loss)
        self.progressed.emit()

    def _conclude(self, message: str) -> None:
        self.message = message
        self._context.told.emit(message)
        self.load()
        self._rescore()

    def _rescore(self) -> None:
        def stop_on_closing(*_: object) -> None:
            if self._context.closing:
                raise Stopped

        def work() -> bool:
            return sum(retraining.rescore(self._context.desk, task, stop_on_closing) for task in TASKS) > 0

        self._context.intake.run(work, lambda any_done: self.rescored.emit() if any_done else None)
