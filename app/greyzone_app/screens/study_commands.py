"""The commands that act on the study in hand: the open one, or the one selected in the worklist."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from greyzone.domain.worklist import WorklistRow
from greyzone_app.screens import dialogs
from greyzone_app.state.app import AppState


class StudyCommands:
    def __init__(self, state: AppState, window: QWidget, in_hand: Callable[[], WorklistRow | None]) -> None:
        self._state, self._window, self._in_hand = state, window, in_hand

    def on_study(self, command: Callable[[WorklistRow], object]) -> Callable[[], object]:
        def run() -> None:
            if row := self._in_hand():
                command(row)
            else:
                self._state.context.warned.emit("Select a study in the worklist first.")

        return run

    def correct_date(self, row: WorklistRow) -> None:
        entered = partial(self._state.filing.set_date, row)
        dialogs.ask_text(self._window, "Study date", "Date, as YYYY-MM-DD:", row.date, entered)

    def correct_name(self, row: WorklistRow) -> None:
        entered = partial(self._state.filing.set_detail, row, "name")
        dialogs.ask_text(self._window, "Patient", "Name; blank for the one in the files:", row.name, entered)

    def correct_id(self, row: WorklistRow) -> None:
        entered = partial(self._state.filing.set_detail, row, "external_id")
        dialogs.ask_text(self._window, "Patient", "ID; blank for the one in the files:", row.external_id, entered)

    def link(self, row: WorklistRow) -> None:
        dialogs.ask_patient(self._window, row, self._state.worklist.all_rows, partial(self._state.filing.link, row))

    def retrieve_priors(self, row: WorklistRow) -> None:
        if node := self._state.archives.chosen:
            self._state.archives.retrieve_priors(node, row)
        else:
            self._state.context.warned.emit("Add your hospital's archive first, under File, Find in PACS.")

    def remove_patient(self, row: WorklistRow) -> None:
        count = sum(other.patient_id == row.patient_id for other in self._state.worklist.all_rows)
        who, studies = f"{row.name} {row.external_id}".strip(), "1 study" if count == 1 else f"{count} studies"
        question = (
            f"Remove “{who}”, with {studies} and all their labels and signed reports? This cannot be undone. "
            "Files that you imported stay where they are."
        )
        dialogs.confirm(self._window, "Remove the patient", question, partial(self._state.remove_patient, row))
