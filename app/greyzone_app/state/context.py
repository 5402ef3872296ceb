"""What every part of the window shares: the desk, the settings, the lanes, and a way to tell the reader."""

import logging

from PySide6.QtCore import QObject, Signal

from greyzone.models.cards import CallCard
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk, active_card
from greyzone_app.interpreter import Interpreter
from greyzone_app.state.lanes import Lane
from greyzone_app.state.preferences import Preferences


class Context(QObject):
    told = Signal(str)
    """Passing news, for the status bar."""
    warned = Signal(str)
    """Something that the reader must see."""
    crashed = Signal(Exception)
    patient_changed = Signal(int)
    device_known = Signal(str)

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk
        self.closing = False
        self.preferences = Preferences(desk.folder, self)
        desk.reader = self.preferences.text("reader") or desk.reader
        self.cards = self.read_cards()
        """Of each task's active model."""
        self.edits = Lane("edits", self)
        """Everything that the reader does, and every re-read of the chart, so that they keep their order."""
        self.reading = Lane("reading", self)
        self.analysis = Lane("analysis", self)
        self.intake = Lane("intake", self)
        self.drawing = Lane("drawing", self)
        self.training = Lane("training", self)
        self.exchange = Lane("exchange", self)
        self._lanes = (self.edits, self.exchange, self.reading, self.analysis, self.intake, self.drawing, self.training)
        for lane in self._lanes:
            lane.refused.connect(self.warned)
            lane.crashed.connect(self.crashed)
        self._interpreter = Interpreter(self)
        self._notices = _Forwarder(self)
        logging.getLogger("greyzone").addHandler(self._notices)

    def read_cards(self) -> dict[str, CallCard]:
        return {task: active_card(self.desk.folder, task) for task in TASKS}

    @property
    def idle(self) -> bool:
        return not any(lane.pending for lane in self._lanes)

    def close(self) -> None:
        self.closing = True
        for lane in self._lanes:
            lane.close(finish_queued=lane is self.edits)
        self.preferences.save()
        self._interpreter.release()
        logging.getLogger("greyzone").removeHandler(self._notices)


class _Forwarder(logging.Handler):
    """Shows the engine's warnings, such as a move from the GPU to the CPU."""

    def __init__(self, context: Context) -> None:
        super().__init__(logging.WARNING)
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        self._context.warned.emit(record.getMessage())
