"""The card of the selected finding. The model's call and the reader's label are never merged."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QScrollArea, QWidget

from greyzone.domain.assessment import Line, Section
from greyzone.domain.records import Finding, Presence, Score
from greyzone.domain.worklist import Flag
from greyzone_app import theme
from greyzone_app.screens.charts import ScoreScale
from greyzone_app.screens.findings_table import presence_word
from greyzone_app.screens.montage import Montage
from greyzone_app.screens.sections import SectionView
from greyzone_app.screens.widgets import Choice, button, column, holding, label, row, tooltip
from greyzone_app.state.editor import Editor
from greyzone_app.state.review import Review


class FindingCard(QScrollArea):
    def __init__(self, review: Review, editor: Editor, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._review, self._editor, self._actions = review, editor, actions
        self._shown: object = None
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        review.changed.connect(self._rebuild)

    def _rebuild(self) -> None:
        review, preferences = self._review, self._review.context.preferences
        finding = review.selected
        visits = [(visit.study_id, visit.volume is None) for visit in review.visits]
        # Building it afresh would throw away what the reader is typing, so only a real change does.
        shown = review.is_open and (
            review.chart,
            finding,
            visits,
            preferences.strategy,
            review.hides_calls,
            len(review.snapshot.samples),
        )
        if shown == self._shown:
            return
        self._shown, scrolled = shown, self.verticalScrollBar().value()
        focused = self.window().focusWidget()
        field_name = focused.objectName() if isinstance(focused, Choice) and self.isAncestorOf(focused) else ""
        if focused and self.isAncestorOf(focused):
            # Left to itself, Qt would pass the focus to a text field, which swallows the one-key commands.
            self.window().setFocus()
        if old := self.takeWidget():
            old.deleteLater()
        self.setWidget(holding(column(*(self._parts(finding) if review.is_open else ()), None, margin=8)))
        self.verticalScrollBar().setValue(scrolled)
        if field_name and (field := self.findChild(Choice, field_name)):
            field.setFocus()

    def _parts(self, finding: Finding | None) -> Iterator[QWidget]:
        review = self._review
        exam = review.snapshot.exams[finding.study_id if finding else review.study.id]
        sections = [*(exam.findings[finding.id].sections if finding else ()), *exam.sections]
        if finding is None:
            yield label(review.task.wording.scope, "quiet", wrap=True)
        else:
            yield from self._call(finding)
            yield from self._outline_check(finding)
        if review.blind:
            sections = [replace(section, questions=()) for section in sections[:1] if section.lines]
            exam = replace(exam, sections=())
        # What is asked once for a patient comes first until it has been answered.
        waiting = [s for s in exam.sections if any(not (q.answer or q.optional) for q in s.questions)]
        for section in [*waiting, *(section for section in sections if section not in waiting)]:
            yield SectionView(section, self._editor.answer)
        if finding and review.task.needs_mark and not review.blind and len(review.visits) > 1:
            yield self._matches(finding)

    def _call(self, finding: Finding) -> Iterator[QWidget]:
        review, flag, score = self._review, self._review.flag(finding), finding.score
        study, wording, assessment = (
            review.chart.study(finding.study_id),
            review.task.wording,
            review.assessment(finding),
        )
        name = (
            f"{wording.finding.capitalize()} {finding.number}"
            if review.task.needs_mark
            else wording.finding.capitalize()
        )
        if study.id != review.study.id:
            name += f" on {review.role(study)} {study.date}"
        if flag is None or score is None:
            why = (
                "The call is hidden until you have labelled." if flag is None else f"No call. {finding.no_call_reason}"
            )
            yield label(name, "title")
            yield label(why, "warning" if flag else "quiet", wrap=True)
            return
        strategy = review.context.preferences.strategy
        call = score.call(strategy)
        icon, word = label(), label(call.word.capitalize(), "title")
        icon.setPixmap(theme.flag_icon(flag).pixmap(20, 20))
        word.setObjectName("call")
        word.setStyleSheet(f"color: {theme.flag_colour(flag).name()}")
        yield holding(row(icon, word, label(wording.calls[call], "quiet"), None, label(name, "strong")))
        if flag is Flag.CONFLICT:
            yield label(f"Conflict. {assessment.conflict}", "warning", wrap=True)
        if not score.validated:
            yield label("Not validated: this model has not been shown to be better.", "warning", wrap=True)
        if score.could_change(strategy):
            yield label("Measurement error alone could change this call.", "warning", wrap=True)
        scale = ScoreScale(score, strategy)
        scale.setToolTip(tooltip(f"Score {score.value:.2f} from model {score.model_version}"))
        yield scale
        yield label(
            " ".join(filter(None, (_drivers(score), wording.meaning, review.accuracy(score)))), "quiet", wrap=True
        )

    def _outline_check(self, finding: Finding) -> Iterator[QWidget]:
        review = self._review
        if not review.is_provisional(finding.lesion_id):
            return
        what = "the match across visits" if review.task.needs_mark else "the outlines"
        if finding.provisional and (program := finding.answers.get("found_by")):
            what = f"what {program} found"
        yield holding(
            row(
                label(f"Provisional until you accept {what}.", "warning", wrap=True),
                button(self._actions["accept"].iconText(), self._editor.accept),
            )
        )
        sample, visit = review.snapshot.samples.get(finding.outline_id), review.visit_of(finding.study_id)
        if sample and visit and visit.presets and not review.task.needs_mark:
            yield Montage(sample, review.task.default_axis, visit.presets[0])

    def _matches(self, finding: Finding) -> QWidget:
        chart = self._review.chart
        view = SectionView(Section("At the other visits"), self._editor.answer)
        for study in (
            chart.study(visit.study_id) for visit in self._review.visits if visit.study_id != finding.study_id
        ):
            there = chart.lesion_at(finding.lesion_id, study.id)
            outcomes: list[int | Presence] = [Presence.ABSENT, Presence.OUTSIDE]
            field = Choice()
            field.setObjectName("match")
            field.addItems(
                [presence_word(self._review, finding.lesion_id, study), "It is not there", "It is outside that scan"]
            )
            for other in chart.findings_in(study.id):
                if other is not there:
                    outcomes.append(other.id)
                    field.addItem(f"It is number {other.number} ({self._review.assessment(other).size})")
            field.activated.connect(partial(self._relink, finding.lesion_id, study.id, outcomes))
            view.add_row(study.date or "Undated", field)
        view.add_line(Line("", "To relink, mark the right one in that visit, then choose it here."))
        return view

    def _relink(self, lesion_id: int, study_id: int, outcomes: list[int | Presence], chosen: int) -> None:
        if chosen:
            self._editor.relink(lesion_id, study_id, outcomes[chosen - 1])


def _drivers(score: Score) -> str:
    raised, lowered = ([words for words, effect in score.drivers if effect * sign > 0] for sign in (1, -1))
    return " ".join(
        f"{verb} by {', '.join(words)}." for verb, words in (("Raised", raised), ("Lowered", lowered)) if words
    )
