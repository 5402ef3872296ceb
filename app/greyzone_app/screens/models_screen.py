"""The Models screen: the plan, Retrain and its progress, old against new, and the history."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFileDialog, QProgressBar, QTableWidgetItem, QWidget

from greyzone.domain.assessment import Plot
from greyzone.domain.calls import Strategy
from greyzone.domain.runs import Change
from greyzone.tasks.registry import TASKS
from greyzone.usecases.model_versions import Version
from greyzone_app.screens import dialogs
from greyzone_app.screens.charts import PlotView
from greyzone_app.screens.widgets import Choice, PlainTable, button, column, label, row
from greyzone_app.state.app import AppState

_MOST_CHANGES_LISTED = 200


class ModelsScreen(QWidget):
    case_chosen = Signal(Change)

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state, self._models = state, state.models
        models, self._task = state.models, Choice()
        self._task.setMinimumContentsLength(20)
        for name, task in TASKS.items():
            self._task.addItem(task.wording.title, name)
        self._task.activated.connect(lambda: models.load(self._task.currentData()))
        self.plan, self.message, self._stage = label(wrap=True), label(tone="strong", wrap=True), label(tone="quiet")
        scratch = QCheckBox("From scratch (needs many labels, and is slow without a GPU)")
        self.retrain = button("Retrain", lambda: models.retrain(from_scratch=scratch.isChecked()))
        self.retrain.setProperty("primary", True)
        self.cancel, self._bar = button("Cancel", models.cancel), QProgressBar(textVisible=False, maximum=1000)
        self._curves = PlotView(None)
        self.history, self.comparison, self.changes = (
            PlainTable("History"),
            PlainTable("Old against new"),
            PlainTable("Changed calls"),
        )
        for table in (self.history, self.comparison, self.changes):
            table.horizontalHeader().setMinimumSectionSize(18 * self.fontMetrics().averageCharWidth())
        self._about = label(tone="quiet", wrap=True)
        self._activate, self.roll_back = (
            button("Activate", self._activate_chosen),
            button("Roll back", models.roll_back),
        )
        doing = column(
            row(label("Retrain", "title"), self._task, None, spacing=12),
            label("The plan", "heading"),
            self.plan,
            row(self.retrain, self.cancel, scratch, None, spacing=8),
            self._stage,
            self._bar,
            self._curves,
            self.message,
            None,
            spacing=10,
        )
        versions = column(
            label("Versions", "title"),
            self.history,
            row(self.roll_back, self._activate, None, button("Export…", self._export), button("Import…", self._import)),
            self._about,
            self.comparison,
            self.changes,
            spacing=8,
        )
        self.setLayout(both := row(doing, versions, margin=16, spacing=28))
        both.setStretch(0, 4)
        both.setStretch(1, 5)
        models.changed.connect(self._refresh)
        models.progressed.connect(self._show_progress)
        self.history.itemSelectionChanged.connect(self._show_chosen)
        self.changes.cellDoubleClicked.connect(lambda place, _: self._open_change(place))

    @property
    def _chosen(self) -> Version | None:
        place = self.history.currentRow()
        return self._models.versions[place] if 0 <= place < len(self._models.versions) else None

    def _refresh(self) -> None:
        models = self._models
        self._task.setCurrentIndex(self._task.findData(models.task))
        self.plan.setText("\n\n".join(models.plan))
        self.message.setText(models.message)
        self.roll_back.setEnabled(models.can_roll_back)
        rows = (
            (
                version.card.version,
                ("ACTIVE, " if version.active else "")
                + version.origin
                + ("" if version.card.validated else ", not validated"),
                version.card.created[:10],
                *(f"{share:.0%}" for share in version.card.sensitivity_and_precision(Strategy.SENSITIVE)),
            )
            for version in models.versions
        )
        _fill(self.history, ("Version", "Status", "Made", "Sensitivity (c-a)", "Precision"), rows)
        self.history.selectRow(0)
        self._show_chosen()
        self._show_progress()

    def _show_progress(self) -> None:
        step, left_s = self._models.step, self._models.seconds_left
        self.retrain.setEnabled(step is None)
        for part in (self.cancel, self._bar, self._stage):
            part.setVisible(step is not None)
        if step:
            self._bar.setValue(round(1000 * step.share_done))
            left = (
                ""
                if left_s is None
                else f" About {left_s:.0f} s left."
                if left_s < 90
                else f" About {left_s / 60:.0f} min left."
            )
            self._stage.setText(f"{step.stage}.{left} You can go on reading meanwhile.")
        curves = {" " * place: tuple(enumerate(losses, 1)) for place, losses in enumerate(self._models.curves.values())}
        self._curves.show_plot(Plot("epoch", "Training loss of each fold,", (), curves) if curves else None)

    def _show_chosen(self) -> None:
        if (version := self._chosen) is None:
            return
        report = version.report
        self._activate.setEnabled(not version.active)
        verdict = f" {report.reason} The best candidate was {report.winner}." if report else ""
        self._about.setText(f"{version.card.version} was measured on {version.card.measured_on}.{verdict}")
        compared = (
            (
                f"{of.name} ({of.cases:,})",
                "{:.3f} → {:.3f}".format(*of.log_loss),
                "{:.1f} → {:.1f}".format(*(100 * f for f in of.sensitive_f)),
                "{} → {}".format(*of.positives_called_negative),
            )
            for of in (report.comparisons if report else ())
        )
        _fill(self.comparison, ("Old → new", "Log-loss", "c-a F", "Positives called negative"), compared)
        self.comparison.setMaximumHeight(self.fontMetrics().height() * 6)
        names = {
            study.patient_id: f"{study.name} {study.external_id}".strip() for study in self._state.worklist.all_rows
        }
        listed = report.changes[:_MOST_CHANGES_LISTED] if report else ()
        changed = (
            (names.get(change.patient_id, ""), change.label, change.old_call, change.new_call) for change in listed
        )
        _fill(self.changes, ("Changed case (double-click to open)", "Label", "Old call", "New call"), changed)

    def _open_change(self, place: int) -> None:
        if (version := self._chosen) and version.report:
            self.case_chosen.emit(version.report.changes[place])

    def _activate_chosen(self) -> None:
        if (version := self._chosen) is None:
            return
        if version.card.validated:
            self._models.activate(version.card.version)
            return
        question = "This model has not been shown to be better. Its calls will be marked as not validated. Activate it?"
        dialogs.confirm(self, "Not validated", question, lambda: self._models.activate(version.card.version))

    def _export(self) -> None:
        if (version := self._chosen) and (
            out := QFileDialog.getSaveFileName(self, "Export a model", f"{version.card.version}.zip")[0]
        ):
            self._models.export(version.card.version, Path(out))

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import a model", filter="Greyzone models (*.zip)")[0]:
            self._models.add(Path(path))


def _fill(table: PlainTable, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    cells = list(rows)
    table.setColumnCount(len(header))
    table.setRowCount(len(cells))
    table.setHorizontalHeaderLabels(header)
    with table.filling():
        for place, texts in enumerate(cells):
            for index, text in enumerate(texts):
                table.setItem(place, index, QTableWidgetItem(text))
