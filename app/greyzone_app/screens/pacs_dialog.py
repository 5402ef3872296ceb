"""Searching an archive, and choosing studies to retrieve."""

from functools import partial

from PySide6.QtWidgets import QAbstractItemView, QComboBox, QDialog, QLineEdit, QTableWidgetItem, QWidget

from greyzone.exchange.pacs.archive import Query, RemoteStudy
from greyzone.exchange.pacs.nodes import Node
from greyzone_app.screens import dialogs
from greyzone_app.screens.archive_form import ArchiveForm
from greyzone_app.screens.widgets import PlainTable, button, column, label, row, set_tone
from greyzone_app.state.archives import Archives

_COLUMNS = ("Patient", "ID", "Born", "Date", "Kind", "Accession", "Study")


class PacsDialog(QDialog):
    def __init__(self, parent: QWidget, archives: Archives) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find in PACS")
        self._archives, self._found = archives, list[RemoteStudy]()
        self.archive = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.archive.textActivated.connect(self._choose)
        self.patient_id, self.name, self.accession = fields = [
            QLineEdit(placeholderText=text) for text in ("Patient ID", "Name", "Accession number")
        ]
        for field in fields:
            field.returnPressed.connect(self._search)
        self.table, self.news = PlainTable("Studies in the archive"), label(wrap=True)
        self.table.setColumnCount(len(_COLUMNS))
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        self.table.horizontalHeader().setResizeContentsPrecision(50)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.retrieve = button("Retrieve the selected", self._retrieve)
        self.retrieve.setProperty("primary", True)
        self.table.activated.connect(self._retrieve)
        self.table.itemSelectionChanged.connect(lambda: self.retrieve.setEnabled(bool(self.table.selectedItems())))
        self._needing_one = (button("Change…", lambda: self._edit(archives.chosen)), button("Forget", self._forget))
        self._find = button("Search", self._search)
        where = row(label("Archive"), self.archive, button("Add…", partial(self._edit, None)), *self._needing_one, None)
        last = row(button("Select all", self.table.selectAll), None, self.retrieve, button("Close", self.reject))
        self.setLayout(column(where, row(*fields, self._find), self.table, self.news, last, margin=10, spacing=8))
        self.resize(round(0.7 * parent.width()), round(0.65 * parent.height()))
        archives.changed.connect(self._list_archives)
        archives.found.connect(self._list_studies)
        archives.refused.connect(self._warn)
        self.finished.connect(archives.stop_searching)
        self._list_archives()
        self.patient_id.setFocus()

    def _list_archives(self) -> None:
        chosen = self._archives.chosen
        self.archive.clear()
        self.archive.addItems(list(self._archives.nodes))
        self.archive.setCurrentText(chosen.name if chosen else "")
        for part in (*self._needing_one, self._find):
            part.setEnabled(chosen is not None)
        self._archives.stop_searching()
        self._list_studies([], False)
        self._say("" if chosen else "Add your hospital's archive first. Its administrator has the address.")

    def _choose(self, name: str) -> None:
        self._archives.choose(name)
        self._list_archives()

    def _edit(self, node: Node | None) -> None:
        dialogs.open_dialog(ArchiveForm(self, node, self._archives.add))

    def _forget(self) -> None:
        if node := self._archives.chosen:
            dialogs.confirm(
                self, "Forget the archive", f"Forget {node.name}?", lambda: self._archives.remove(node.name)
            )

    def _search(self) -> None:
        if node := self._archives.chosen:
            self._list_studies([], False)
            self._say("Searching…")
            self._archives.search(node, Query(self.patient_id.text(), self.name.text(), self.accession.text()))

    def _list_studies(self, studies: list[RemoteStudy], more: bool) -> None:
        self._found = studies
        self.table.setRowCount(0)
        self.table.setRowCount(len(studies))
        with self.table.filling():
            for place, own in enumerate(studies):
                who = (own.name, own.patient_id, own.birth_date)
                for position, text in enumerate((*who, own.date, own.modalities, own.accession, own.description)):
                    self.table.setItem(place, position, QTableWidgetItem(text))
        self.retrieve.setEnabled(False)
        self._say(f"{len(studies):,} found." + " There are more: narrow the search." * more)

    def _retrieve(self) -> None:
        places = sorted({item.row() for item in self.table.selectedItems()})
        if places and (node := self._archives.chosen):
            self._archives.retrieve(node, [self._found[place].uid for place in places])
            self.accept()

    def _say(self, news: str, tone: str = "quiet") -> None:
        self.news.setText(news)
        set_tone(self.news, tone)

    def _warn(self, news: str) -> None:
        self._say(news, "warning")
