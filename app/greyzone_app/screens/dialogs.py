"""The few questions and reports that need a window of their own. None blocks the event loop."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QInputDialog,
    QLayout,
    QLineEdit,
    QListWidget,
    QMessageBox,
    QPlainTextEdit,
    QWidget,
)

from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.importing import ImportReport
from greyzone_app.screens.widgets import button, column, label, row

_MOST_PATIENTS_LISTED = 200


def tell(parent: QWidget, title: str, text: str, details: str = "") -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, parent=parent, textFormat=Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    open_dialog(box)


def confirm(parent: QWidget, title: str, question: str, confirmed: Callable[[], object]) -> None:
    box = QMessageBox(QMessageBox.Icon.Warning, title, question, parent=parent, textFormat=Qt.TextFormat.PlainText)
    box.addButton(QMessageBox.StandardButton.Yes).clicked.connect(lambda: confirmed())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    open_dialog(box)


def show_text(parent: QWidget, title: str, text: str, offer: tuple[str, Callable[[], object]] | None = None) -> None:
    page = QPlainTextEdit(readOnly=True)
    page.setPlainText(text)
    page.setMinimumSize(720, 360)
    _show(parent, title, column(page, *([row(button(*offer), None)] if offer else []), margin=10))


def show_columns(parent: QWidget, title: str, lead: str, pairs: Sequence[tuple[str, str]]) -> None:
    grid, height = QGridLayout(), -(-len(pairs) // 3)
    grid.setHorizontalSpacing(14)
    for place, (key, text) in enumerate(pairs):
        grid.addWidget(label(key, "strong"), place % height, place // height * 2)
        grid.addWidget(label(text), place % height, place // height * 2 + 1)
    _show(parent, title, column(label(lead), grid, margin=16, spacing=14))


def _show(parent: QWidget, title: str, layout: QLayout) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    layout.addWidget(buttons := QDialogButtonBox(QDialogButtonBox.StandardButton.Close))
    buttons.rejected.connect(dialog.reject)
    dialog.setLayout(layout)
    open_dialog(dialog)


def ask_text(parent: QWidget, title: str, prompt: str, text: str, entered: Callable[[str], object]) -> None:
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLabelText(prompt)
    dialog.setTextValue(text)
    dialog.textValueSelected.connect(entered)
    open_dialog(dialog)


def import_summary(report: ImportReport) -> tuple[str, str]:
    counts = {"imported": report.imported, "already present": report.already_present, "set aside": len(report.skipped)}
    headline = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == "imported")
    return f"{headline}.", "\n".join([*(f"{item.path}: {item.reason}" for item in report.skipped), *report.notices])


def ask_patient(
    parent: QWidget, study: WorklistRow, rows: Sequence[WorklistRow], chosen: Callable[[int], object]
) -> None:
    patients = {row.patient_id: f"{row.name}  {row.external_id}  ({row.date or 'undated'})".strip() for row in rows}
    patients.pop(study.patient_id, None)
    dialog, search, listed = QDialog(parent), QLineEdit(placeholderText="Search"), QListWidget()
    dialog.setWindowTitle("Link study to a patient")
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    prompt = label(
        f"Whose is the study “{study.name} {study.external_id} {study.date}”? You can unlink it again.", wrap=True
    )
    dialog.setLayout(column(prompt, search, listed, buttons, margin=10))
    shown: list[int] = []

    def fill(text: str) -> None:
        shown[:] = [key for key, caption in patients.items() if text.casefold() in caption.casefold()][
            :_MOST_PATIENTS_LISTED
        ]
        listed.clear()
        listed.addItems([patients[key] for key in shown])

    def accept() -> None:
        if listed.selectedItems():
            chosen(shown[listed.currentRow()])
            dialog.accept()

    fill("")
    search.textChanged.connect(fill)
    buttons.accepted.connect(accept)
    buttons.rejected.connect(dialog.reject)
    open_dialog(dialog)


def open_dialog(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()
