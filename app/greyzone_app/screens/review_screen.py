"""The Review screen: visits side by side, the findings, the card, and the reader's label."""

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSplitter

from greyzone.domain.records import Finding, LabelKind, Verdict
from greyzone_app.screens.finding_card import FindingCard
from greyzone_app.screens.findings_table import FindingsTable
from greyzone_app.screens.visit_bar import VisitBar
from greyzone_app.screens.widgets import action_button, column, holding, label, row
from greyzone_app.state.app import AppState
from greyzone_app.viewer.grid import PaneGrid

_PANEL_CHARACTERS = 62


class ReviewScreen(QSplitter):
    def __init__(self, state: AppState, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._review, self._labelling, self._actions = state.review, state.labelling, actions
        self.panes = PaneGrid(state.review, state.viewport, state.editor, state.volume_view)
        self.card = FindingCard(state.review, state.editor, actions)
        self.table = FindingsTable(state.review)
        self.category, self._advice = label(tone="title"), label(wrap=True)
        self.labelled = label(tone="quiet", wrap=True)
        self._confirm, self._clear = action_button(actions["confirm"]), action_button(actions["clear"])
        verdicts = [action_button(actions[verdict]) for verdict in (Verdict.NEGATIVE, Verdict.UNSURE, Verdict.POSITIVE)]
        self._finish, self._skip = action_button(actions["finish"], primary=True), action_button(actions["skip"])
        self._not_one = action_button(actions[Verdict.NOT_A_LESION])
        last_row = row(self._confirm, self._clear, self._not_one, self._skip, self._finish)
        self._exam = holding(column(self.category, self._advice, margin=8, spacing=0))
        panel = holding(
            column(
                self._exam, self.table, self.card, column(self.labelled, row(*verdicts), last_row, margin=8), spacing=0
            )
        )
        panel.setMinimumWidth(_PANEL_CHARACTERS * self.fontMetrics().averageCharWidth())
        viewer = column(VisitBar(state.review, state.viewport), spacing=0)
        viewer.addWidget(self.panes, stretch=1)
        self.addWidget(holding(viewer))
        self.addWidget(panel)
        self.setStretchFactor(0, 1)
        self.setChildrenCollapsible(False)
        self.setSizes([10 * panel.minimumWidth(), panel.minimumWidth()])
        state.review.changed.connect(self._refresh)

    def _refresh(self) -> None:
        review = self._review
        if not review.is_open:
            return
        exam, finding, study = review.snapshot.exams[review.study.id], review.selected, review.study
        marked = any(not f.dismissed for f in review.chart.findings_in(study.id))
        clear = f"No {review.task.wording.finding}s, as you stated" if study.stated_clear and not marked else ""
        walk = self._labelling
        self.category.setText(
            f"Case {walk.place + 1} of {len(walk.queue)}" if review.blind else exam.category.caption or clear
        )
        self.category.setVisible(bool(self.category.text()))
        asked = "Mark the positives, and skip the rest." if walk.positives_only else "One key labels it and moves on."
        self._advice.setText(f"{walk.done} labelled. {asked}" if review.blind else exam.advice)
        self._advice.setVisible(bool(self._advice.text()))
        self._exam.setVisible(bool(self.category.text() or self._advice.text()))
        self._finish.setVisible(not review.blind)
        for part in (self._skip, self._not_one):
            part.setVisible(review.blind)
        self.labelled.setText(self._labels_of(finding) if finding else "")
        own = finding and finding.opinion_of(review.context.desk.reader)
        for verdict in Verdict:
            self._actions[verdict].setChecked(bool(own and own.verdict is verdict))
        self._confirm.setVisible(bool(finding and review.assessment(finding).confirmable and not review.blind))
        self._clear.setVisible(review.task.needs_mark and not marked and not review.blind)

    def _labels_of(self, finding: Finding) -> str:
        reader = self._review.context.desk.reader
        own = finding.opinion_of(reader)
        parts = [f"Your label: {own.verdict if own else 'none yet'}"]
        # Another reader's opinion would unblind this one as surely as the call.
        if own or not self._review.hides_calls:
            others = (other for other in finding.labels if other is not own)
            parts += [f"{'Outcome' if x.kind is LabelKind.OUTCOME else x.reader}: {x.verdict}" for x in others]
        return " · ".join(parts)
