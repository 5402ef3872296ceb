"""One row for each lesion, across the visits in view, worst first."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTableWidgetItem

from greyzone.domain.records import Finding, Presence, Study
from greyzone_app import theme
from greyzone_app.screens.widgets import PlainTable
from greyzone_app.state.review import Review

_MOST_ROWS_SHOWN = 5


def presence_word(review: Review, lesion_id: int, study: Study) -> str:
    """Its size at a visit, or why it has none there. A question mark says that no reader has accepted it."""
    chart = review.chart
    if finding := chart.lesion_at(lesion_id, study.id):
        return review.assessment(finding).size + "?" * finding.provisional
    absence = chart.absences.get((lesion_id, study.id))
    if absence is None or absence.presence is Presence.UNMATCHED:
        return "unmatched"
    if absence.presence is Presence.OUTSIDE:
        return "outside" + "?" * absence.provisional
    seen_before = any(
        "" < chart.study(f.study_id).date < study.date for f in chart.findings if f.lesion_id == lesion_id
    )
    return ("resolved" if seen_before else "new since") + "?" * absence.provisional


class FindingsTable(PlainTable):
    def __init__(self, review: Review) -> None:
        super().__init__("Findings")
        self._review = review
        self._rows: list[Finding] = []
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cellClicked.connect(lambda place, _: review.select(self._rows[place].id))
        review.changed.connect(self._fill)

    def _fill(self) -> None:
        review = self._review
        self._rows = review.lesions()
        self.setVisible(bool(self._rows))
        studies = [review.chart.study(visit.study_id) for visit in review.visits]
        columns = [self._cells(finding, studies) for finding in self._rows]
        names = [name for name in next(iter(columns), {}) if any(cells[name] for cells in columns)]
        self.clear()
        self.setColumnCount(len(names))
        self.setRowCount(len(self._rows))
        self.setHorizontalHeaderLabels([name.strip() for name in names])
        with self.filling():
            for place, (finding, cells) in enumerate(zip(self._rows, columns, strict=True)):
                for index, name in enumerate(names):
                    item = QTableWidgetItem(cells[name])
                    if name == "Call" and finding.study_id == studies[0].id:
                        item.setIcon(theme.flag_icon(review.flag(finding)))
                    self.setItem(place, index, item)
                if review.selected and review.selected.lesion_id == finding.lesion_id:
                    self.selectRow(place)
        rows_px = min(len(self._rows), _MOST_ROWS_SHOWN) * self.verticalHeader().defaultSectionSize()
        too_wide = self.horizontalHeader().length() > self.width()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows_px + 2 + 14 * too_wide)

    def _cells(self, finding: Finding, studies: list[Study]) -> dict[str, str]:
        review, assessment = self._review, self._review.assessment(finding)
        here = finding.study_id == studies[0].id
        cells = {
            "#": str(finding.number) + " ✓" * bool(finding.label),
            "Site": assessment.location,
            "Im": str(finding.image_number or "") if here else "",
            "Cat.": assessment.category.name + "?" * bool(assessment.category.name and assessment.category.provisional),
            "Call": "dismissed" if finding.dismissed else review.flag(finding) or "hidden",
        }
        if not here:
            cells["Cat."] = cells["Call"] = ""
        for place, study in enumerate(studies):
            cells[(study.date[:7] or "Undated" if place else "Now") + " " * place] = presence_word(
                review, finding.lesion_id, study
            )
        return cells
