"""Shows a task's sections: lines of text, questions and a plot."""

from collections.abc import Callable

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QDoubleValidator
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from greyzone.domain.assessment import Line, Question, Section
from greyzone_app.screens.charts import PlotView
from greyzone_app.screens.widgets import Choice, label

Answered = Callable[[Question, str], object]
_NAME_COLUMN_CHARACTERS = 16


class SectionView(QWidget):
    def __init__(self, section: Section, answered: Answered) -> None:
        super().__init__()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(2)
        self._grid.setColumnStretch(1, 1)
        self._grid.addWidget(label(section.title, "heading"), 0, 0, 1, 2)
        for line in section.lines:
            self.add_line(line)
        if section.plot:
            self._grid.addWidget(PlotView(section.plot), self._grid.rowCount(), 0, 1, 2)
        for question in section.questions:
            field = _choice(question, answered) if question.choices else _number(question, answered)
            field.setObjectName(question.key)
            field.setAccessibleName(question.text)
            field.setProperty("wanted", not (question.answer or question.optional))
            self.add_row(question.text, field)

    def add_line(self, line: Line) -> None:
        self.add_row(line.label, label(line.text, "warning" if line.warning else "", wrap=True))

    def add_row(self, name: str, widget: QWidget) -> None:
        caption, place = label(name, "quiet", wrap=True), self._grid.rowCount()
        caption.setFixedWidth(_NAME_COLUMN_CHARACTERS * self.fontMetrics().averageCharWidth())
        self._grid.addWidget(
            caption,
            place,
            0,
            Qt.AlignmentFlag.AlignTop if hasattr(widget, "wordWrap") else Qt.AlignmentFlag.AlignVCenter,
        )
        self._grid.addWidget(widget, place, 1)


def _choice(question: Question, answered: Answered) -> QWidget:
    field = Choice()
    if question.proposal:
        field.addItem(f"{question.choices[question.proposal]} (proposed)", "")
    else:
        field.addItem("–" if question.optional else "choose…", "")
    for value, caption in question.choices.items():
        field.addItem(caption, value)
    field.setCurrentIndex(field.findData(question.answer))
    field.activated.connect(lambda: field.currentData() == question.answer or answered(question, field.currentData()))
    return field


def _number(question: Question, answered: Answered) -> QWidget:
    field = QLineEdit(question.answer, placeholderText="–" if question.optional else "needed")
    validator = QDoubleValidator(*question.limits, 1, field)
    locale = QLocale.c()
    locale.setNumberOptions(QLocale.NumberOption.RejectGroupSeparator)
    validator.setLocale(locale)
    validator.setNotation(QDoubleValidator.Notation.StandardNotation)
    field.setValidator(validator)

    def entered() -> None:
        if field.isModified():
            field.setModified(False)
            answered(question, field.text())

    field.editingFinished.connect(entered)
    return field
