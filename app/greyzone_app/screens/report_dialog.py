"""The report of a study: read it, sign it, and take it out."""

from pathlib import Path

from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QPlainTextEdit, QWidget

from greyzone.exchange.report_text import report_text
from greyzone.usecases.signing import Draft
from greyzone_app.screens.widgets import button, column, label, row, set_tone
from greyzone_app.state.archives import Archives
from greyzone_app.state.reporting import Reporting


class ReportDialog(QDialog):
    def __init__(self, parent: QWidget, reporting: Reporting, archives: Archives, draft: Draft) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self._reporting, self._archives, self._draft = reporting, archives, draft
        self._amending = False
        self.page, self.comment = QPlainTextEdit(readOnly=True), QPlainTextEdit(tabChangesFocus=True)
        self.page.setAccessibleName("Report")
        self.comment.setAccessibleName("Comment")
        self.comment.setFixedHeight(4 * self.fontMetrics().height())
        self.news = label(wrap=True)
        self.sign, self.amend = button("", self._sign), button("Write an addendum", self._amend)
        self.sign.setProperty("primary", True)
        self.copy = button("Copy the text", self._copy)
        self.dicom, self.send = button("Save SEG and SR…", self._save_dicom), button("", self._send)
        ways_out = (self.copy, button("Save PDF…", self._save_pdf), self.dicom, self.send)
        buttons = row(*ways_out, None, self.amend, self.sign, button("Close", self.reject))
        self.setLayout(column(self.page, self.comment, self.news, buttons, margin=10, spacing=8))
        self.resize(round(0.62 * parent.width()), round(0.88 * parent.height()))
        reporting.changed.connect(self._take)
        reporting.said.connect(self._say)
        self._show()

    def _take(self, draft: Draft) -> None:
        if draft.study_id != self._draft.study_id:
            return
        if len(draft.signed) > len(self._draft.signed):
            self._amending = False
            self.comment.clear()
        self._draft = draft
        self._show()

    def _show(self) -> None:
        draft, archive = self._draft, self._archives.chosen
        writing = self._amending or not draft.signed
        self.page.setPlainText(report_text([draft.report] if writing else draft.signed))
        self.comment.setVisible(writing)
        self.comment.setPlaceholderText("What is corrected, and why" if draft.signed else "Your comment, if any")
        self.sign.setText(f"Sign as {self._reporting.context.desk.reader}".replace("&", "&&"))
        self.sign.setVisible(writing)
        self.sign.setEnabled(not draft.obstacle)
        self.amend.setVisible(not writing)
        self.dicom.setEnabled(not writing)
        self.send.setText(f"Send to {archive.name if archive else 'PACS'}".replace("&", "&&"))
        self.send.setEnabled(not writing and archive is not None)
        (self.comment if writing else self.copy).setFocus()
        if writing:
            self._say(
                draft.obstacle or "A signed report never changes. A correction is an addendum.", bool(draft.obstacle)
            )
        elif draft.outdated:
            self._say("The study has changed since it was signed. An addendum would bring it up to date.", True)
        else:
            self._say(draft.signed[-1].signature, False)

    def _say(self, news: str, is_warning: bool) -> None:
        self.news.setText(news)
        set_tone(self.news, "warning" if is_warning else "quiet")

    def _sign(self) -> None:
        self.sign.setEnabled(False)
        self._reporting.sign(self._draft, self.comment.toPlainText())

    def _amend(self) -> None:
        self._amending = True
        self._show()

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.page.toPlainText())
        self._say("Copied.", False)

    def _save_pdf(self) -> None:
        name = f"report-{self._draft.report.study_date or 'undated'}.pdf"
        if path := QFileDialog.getSaveFileName(self, "Save the report", name, "PDF (*.pdf)")[0]:
            self._reporting.save_pdf(self._draft, Path(path))

    def _save_dicom(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Save SEG and SR in"):
            self._reporting.save_dicom(self._draft, Path(folder))

    def _send(self) -> None:
        if archive := self._archives.chosen:
            self._reporting.send(self._draft, archive.name)
