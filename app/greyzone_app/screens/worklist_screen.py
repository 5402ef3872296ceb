"""The Worklist screen."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QLineEdit, QStackedWidget, QTableView, QWidget

from greyzone.domain.worklist import WorklistRow
from greyzone_app import theme
from greyzone_app.screens.widgets import action_button, column, holding, label, row, tooltip
from greyzone_app.state.worklist import COLUMNS, FILTERS, FLAG_COLUMN, Worklist

_Index = QModelIndex | QPersistentModelIndex
_COLUMN_CHARACTERS = (30, 20, 26, 20, 14, 28, 11, 12)
_DISPLAY, _ICON, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole


class _Rows(QAbstractTableModel):
    def __init__(self, worklist: Worklist) -> None:
        super().__init__(worklist)
        self._worklist = worklist
        self.rows = worklist.rows
        worklist.flags_changed.connect(
            lambda: self.dataChanged.emit(self.index(0, 0), self.index(len(self.rows) - 1, len(COLUMNS) - 1))
        )

    def reset(self) -> None:
        self.beginResetModel()
        self.rows = self._worklist.rows
        self.endResetModel()

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        return COLUMNS[section] if role == _DISPLAY and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: _Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY:
            return self._worklist.cell(self.rows[index.row()], index.column())
        if role == _ICON and index.column() == FLAG_COLUMN:
            return theme.flag_icon(self._worklist.flag(self.rows[index.row()]))
        return tooltip(self.data(index)) if role == _TIP else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._worklist.set_sort(column, order == Qt.SortOrder.DescendingOrder)


class WorklistScreen(QWidget):
    chosen = Signal(object)

    def __init__(self, worklist: Worklist, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._worklist, self._model = worklist, _Rows(worklist)
        self.search = QLineEdit(placeholderText="Search by name, ID, date or study", clearButtonEnabled=True)
        self.search.textChanged.connect(worklist.set_search)
        shown, self._count = QComboBox(), label(tone="quiet")
        shown.addItems(FILTERS)
        shown.currentTextChanged.connect(worklist.set_filter)
        self.table = self._table()
        self._pages = QStackedWidget()
        self._pages.addWidget(QWidget())
        self._pages.addWidget(_welcome(actions))
        self._pages.addWidget(
            holding(column(row(self.search, shown, self._count, margin=6, spacing=8), self.table, spacing=0))
        )
        self.setLayout(column(self._pages))
        self.setFocusProxy(self.table)
        worklist.rows_changed.connect(self._refresh)

    @property
    def selected(self) -> WorklistRow | None:
        place = self.table.currentIndex().row()
        return self._model.rows[place] if place >= 0 else None

    def _table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setAlternatingRowColors(True)
        table.setTabKeyNavigation(False)
        table.setModel(self._model)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        header = table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        table.setSortingEnabled(True)
        for place, characters in enumerate(_COLUMN_CHARACTERS):
            table.setColumnWidth(place, characters * self.fontMetrics().averageCharWidth())
        table.activated.connect(lambda index: self.chosen.emit(self._model.rows[index.row()]))
        return table

    def _refresh(self) -> None:
        before = self.selected
        self._model.reset()
        rows, total = self._model.rows, len(self._worklist.all_rows)
        self._pages.setCurrentIndex(2 if total else 1)
        self._count.setText(f"{len(rows):,} of {total:,}")
        self.table.selectRow(
            next((place for place, row in enumerate(rows) if before and row.study_id == before.study_id), 0)
        )


def _welcome(actions: Mapping[str, QAction]) -> QWidget:
    lines = (
        label("Drop scans here to begin", "title"),
        label("DICOM folders or zips, NIfTI, MetaImage, or a cohort table. Nothing leaves this computer.", "quiet"),
    )
    buttons = row(
        None,
        *(action_button(actions[key], primary=key == "folder") for key in ("folder", "files", "pacs", "demo")),
        None,
    )
    return holding(column(None, *(row(None, line, None) for line in lines), buttons, None, spacing=12))
