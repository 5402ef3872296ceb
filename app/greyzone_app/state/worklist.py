"""The worklist's rows, searched, filtered and sorted."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from greyzone.domain.worklist import NEEDS_MARKING, Flag, WorklistRow
from greyzone_app.state.context import Context

COLUMNS = ("Category", "Model flag", "Patient", "ID", "Date", "Study", "Findings", "Reviewed", "Note")
FLAG_COLUMN = COLUMNS.index("Model flag")
HIDDEN = "hidden"
FILTERS = ("All studies", "Not reviewed", "Reviewed", NEEDS_MARKING, *(flag.capitalize() for flag in Flag))
_URGENCY = {flag.value: place for place, flag in enumerate(Flag)} | {HIDDEN: 0}
_CALLS = {Flag.POSITIVE, Flag.CONFLICT, Flag.UNSURE, Flag.NEGATIVE}


class Worklist(QObject):
    rows_changed = Signal()
    flags_changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._context = context
        self._all: dict[int, WorklistRow] = {}
        self._searchable: dict[int, str] = {}
        self._search, self._filter, self._sort = "", FILTERS[0], (0, False)
        self.rows: list[WorklistRow] = []
        self.movable = 0
        """How many findings change their call with the strategy."""
        context.preferences.calls_changed.connect(self._recolour)
        context.patient_changed.connect(self.reload)

    @property
    def all_rows(self) -> list[WorklistRow]:
        return list(self._all.values())

    def reload(self, patient_id: int | None = None) -> None:
        take = partial(self.take, whole=patient_id is None)
        self._context.edits.run(lambda: self._context.desk.worklist(patient_id), take)

    def take(self, rows: list[WorklistRow], *, whole: bool = False) -> None:
        gone = self._all.keys() - {row.study_id for row in rows} if whole else set()
        for study_id in gone:
            del self._all[study_id], self._searchable[study_id]
        changed = [row for row in rows if self._all.get(row.study_id) != row]
        for row in changed:
            self._all[row.study_id] = row
            self._searchable[row.study_id] = (
                f"{row.name} {row.external_id} {row.date} {row.description} {row.category}".casefold()
            )
        if changed or gone or not self._all:
            self.movable = sum(row.movable for row in self._all.values())
            self._arrange()

    def flag(self, row: WorklistRow) -> str:
        flag = row.flag(self._context.preferences.strategy)
        return HIDDEN if self._context.preferences.hide_calls and not row.reviewed and flag in _CALLS else flag

    def cell(self, row: WorklistRow, column: int) -> str:
        flag = self.flag(row)
        note = "" if flag == HIDDEN else row.note
        count, reviewed = str(row.findings or ""), "✓ signed" if row.signed and row.reviewed else "✓" * row.reviewed
        return (row.category, flag, row.name, row.external_id, row.date, row.description, count, reviewed, note)[column]

    def set_search(self, text: str) -> None:
        self._search = text.casefold()
        self._arrange()

    def set_filter(self, name: str) -> None:
        self._filter = name
        self._arrange()

    def set_sort(self, column: int, descending: bool) -> None:
        self._sort = (column, descending)
        self._arrange()

    def next_after(self, study_id: int) -> WorklistRow | None:
        """The first study in view that is still to be read."""
        return next((row for row in self.rows if not row.reviewed and row.study_id != study_id), None)

    def _recolour(self) -> None:
        # Rows keep their places, so that the reader sees which flags move; only a filter on flags must run again.
        if self._filter in FILTERS[4:]:
            self._arrange()
        self.flags_changed.emit()

    def _arrange(self) -> None:
        rows = self.all_rows
        for word in self._search.split():
            rows = [row for row in rows if word in self._searchable[row.study_id]]
        if self._filter in FILTERS[1:3]:
            rows = [row for row in rows if bool(row.reviewed) == (self._filter == "Reviewed")]
        elif self._filter == NEEDS_MARKING:
            rows = [row for row in rows if row.note.startswith(NEEDS_MARKING)]
        elif self._filter != FILTERS[0]:
            rows = [row for row in rows if self.flag(row) == self._filter.lower()]
        self.rows = sorted(rows, key=self._sort_key(self._sort[0]), reverse=self._sort[1])
        self.rows_changed.emit()

    def _sort_key(self, column: int) -> Callable[[WorklistRow], Any]:
        keys: dict[str, Callable[[WorklistRow], Any]] = {
            "Category": lambda row: (-row.severity, _URGENCY[self.flag(row)], -_confirmation(row), -row.study_id),
            "Model flag": lambda row: (_URGENCY[self.flag(row)], -row.severity),
            "Findings": lambda row: row.findings,
        }
        return keys.get(COLUMNS[column], lambda row: (self.cell(row, column).casefold(), row.date))


def _confirmation(row: WorklistRow) -> int:
    """Among the studies that need marking, those with a positive outcome come first, then positive opinions."""
    return row.note.startswith(f"{NEEDS_MARKING}: positive") + row.note.endswith("positive outcome")
