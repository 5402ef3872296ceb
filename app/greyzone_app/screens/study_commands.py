"""The commands that ask something first, and act on the study in hand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from greyzone.domain.worklist import WorklistRow
from greyzone_app.screens import dialogs
from greyzone_app.state.app import AppState


class StudyCommands:
    def __init__(
        self, state: AppState, window: QWidget, in_hand: Callable[[], WorklistRow | None], open_demo: Callable[[], None]
    ) -> None:
        self._state, self._window, self._in_hand = state, window, in_hand
        self.open_demo = open_demo

    def import_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Import a folder"):
            self._state.intake.add([Path(folder)])

    def import_files(self) -> None:
        if files := QFileDialog.getOpenFileNames(self._window, "Import scans or a cohort table")[0]:
            self._state.intake.add([Path(file) for file in files])

    def name_reader(self) -> None:
        state = self._state
        dialogs.ask_text(
            self._window,
            "Reader",
            "Your labels are stored under this name:",
            state.context.desk.reader,
            state.set_reader,
        )

    def correct_date(self) -> None:
        if row := self._in_hand():
            dialogs.ask_text(
                self._window, "Study date", "Date, as YYYY-MM-DD:", row.date, partial(self._state.set_date, row)
            )

    def link(self) -> None:
        if row := self._in_hand():
            dialogs.ask_patient(self._window, row, self._state.worklist.all_rows, partial(self._state.link, row))

    def unlink(self) -> None:
        if row := self._in_hand():
            self._state.link(row, None)

    def switch_task(self, task: str) -> None:
        if row := self._in_hand():
            self._state.switch_task(row, task)
