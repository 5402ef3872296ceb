"""The commands that ask something first, and act on the workspace as a whole."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from greyzone.usecases.care import AuditLine, is_workspace
from greyzone_app.screens import dialogs
from greyzone_app.screens.pacs_dialog import PacsDialog
from greyzone_app.state.app import AppState

OpenWindow = Callable[[Path | None], object]
"""Opens a second window, on a workspace or else on the demo."""
_AUDIT_LINES_SHOWN = 500


class WorkspaceCommands:
    def __init__(self, state: AppState, window: QWidget, open_window: OpenWindow) -> None:
        self._state, self._window, self._open_window = state, window, open_window

    def import_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Import a folder"):
            self._state.intake.add([Path(folder)])

    def import_files(self) -> None:
        if files := QFileDialog.getOpenFileNames(self._window, "Import scans or a cohort table")[0]:
            self._state.intake.add([Path(file) for file in files])

    def find_in_pacs(self) -> None:
        dialogs.open_dialog(PacsDialog(self._window, self._state.archives))

    def open_demo(self) -> None:
        self._open_window(None)

    def open_workspace(self) -> None:
        if not (folder := QFileDialog.getExistingDirectory(self._window, "Open another workspace")):
            return
        if is_workspace(Path(folder)):
            self._open_window(Path(folder))
        else:
            self._state.context.warned.emit(f"{folder} is neither a workspace nor an empty folder.")

    def name_reader(self) -> None:
        prompt = "Your name, under which your labels and reports are stored:"
        dialogs.ask_text(self._window, "Reader", prompt, self._state.context.desk.reader, self._state.set_reader)

    def export(self, task: str) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Export a de-identified cohort into"):
            self._state.housekeeping.export(task, Path(folder, f"greyzone-{task}-{date.today()}"))

    def back_up(self) -> None:
        name = f"greyzone-backup-{date.today()}.zip"
        if path := QFileDialog.getSaveFileName(self._window, "Back up the workspace", name, "Backup (*.zip)")[0]:
            self._state.housekeeping.back_up(Path(path))

    def restore(self) -> None:
        backup = QFileDialog.getOpenFileName(self._window, "Restore a backup", filter="Backup (*.zip)")[0]
        if backup and (folder := QFileDialog.getExistingDirectory(self._window, "Restore it as a new folder in")):
            self._state.housekeeping.restore(Path(backup), Path(folder, Path(backup).stem), self._open_window)

    def show_audit_trail(self) -> None:
        def show(trail: list[AuditLine]) -> None:
            text = (
                "\n".join(line.sentence for line in trail[: -_AUDIT_LINES_SHOWN - 1 : -1]) or "Nothing has been done."
            )
            title = f"Audit trail: the latest {min(len(trail), _AUDIT_LINES_SHOWN):,} of {len(trail):,}"
            dialogs.show_text(self._window, title, text, ("Save all as CSV…", partial(self._save_audit_trail, trail)))

        self._state.housekeeping.read_audit_trail(show)

    def _save_audit_trail(self, trail: list[AuditLine]) -> None:
        if path := QFileDialog.getSaveFileName(self._window, "Save the audit trail", "audit.csv", "CSV (*.csv)")[0]:
            self._state.housekeeping.save_audit_trail(trail, Path(path))
