"""The main window: the toolbar, the screens and the status bar."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QProgressBar, QSizePolicy, QStackedWidget, QWidget

from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.importing import ImportReport
from greyzone_app.crash_log import log_crash
from greyzone_app.screens import dialogs
from greyzone_app.screens.actions import Actions
from greyzone_app.screens.commands import commands
from greyzone_app.screens.models_screen import ModelsScreen
from greyzone_app.screens.notice_bar import NoticeBar
from greyzone_app.screens.report_dialog import ReportDialog
from greyzone_app.screens.review_screen import ReviewScreen
from greyzone_app.screens.strategy_switch import StrategySwitch
from greyzone_app.screens.study_commands import StudyCommands
from greyzone_app.screens.widgets import button, holding, label, row
from greyzone_app.screens.worklist_screen import WorklistScreen
from greyzone_app.screens.workspace_commands import OpenWindow, WorkspaceCommands
from greyzone_app.state.app import AppState
from greyzone_app.state.viewport import Tool

_TOOLBAR = (
    ("worklist", "labelling", "models"),
    tuple(Tool),
    ("three_planes", "three_d", "slab", "linked"),
    ("report",),
)
_NEWS_MS = 8000
_MOUSE = """Click: the chosen tool.  Shift+click: move the crosshair.  Double-click: maximise a view.
Wheel: scroll.  Ctrl+wheel: zoom.  Right drag: window.  Middle drag: pan."""


class MainWindow(QMainWindow):
    def __init__(self, state: AppState, open_window: OpenWindow = lambda _: None) -> None:
        super().__init__()
        self.state = state
        self.setWindowTitle("Greyzone")
        self.setAcceptDrops(True)
        study, workspace = StudyCommands(state, self, self._in_hand), WorkspaceCommands(state, self, open_window)
        self.commands = Actions(self, list(commands(state, self, study, workspace)))
        self.worklist = WorklistScreen(state.worklist, self.commands)
        self.review = ReviewScreen(state, self.commands)
        self._screens = QStackedWidget()
        self._screens.addWidget(self.worklist)
        self._screens.addWidget(self.review)
        self.models = ModelsScreen(state)
        self._screens.addWidget(self.models)
        self.setCentralWidget(self._screens)
        self.notice = NoticeBar()
        self.notice.setParent(self._screens)
        self.notice.hide()
        self.strategy = StrategySwitch(state)
        self._build_toolbar()
        self._build_status_bar()
        self._connect()
        self.resize(1366, 768)
        self.restoreGeometry(state.context.preferences.layout("window"))
        self.review.restoreState(state.context.preferences.layout("review"))
        self.worklist.setFocus()

    def _build_toolbar(self) -> None:
        bar = self.addToolBar("Tools")
        bar.setMovable(False)
        bar.toggleViewAction().setVisible(False)
        for group in _TOOLBAR:
            bar.addActions([self.commands[key] for key in group])
            bar.addSeparator()
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(spacer)
        bar.addWidget(self.strategy)

    def _build_status_bar(self) -> None:
        self._progress, self._working, self._device = (
            QProgressBar(textVisible=False),
            label(tone="quiet"),
            label(tone="quiet"),
        )
        self._progress.setFixedWidth(120)
        self._importing = holding(row(self._working, self._progress, button("Stop", self.state.intake.cancel)))
        for part in (self._importing, self._device, label("For research. Not a medical device.  ", "quiet")):
            self.statusBar().addPermanentWidget(part)
        self._importing.hide()
        self.statusBar().setSizeGripEnabled(False)

    def _connect(self) -> None:
        state, context = self.state, self.state.context
        self.worklist.chosen.connect(state.open)
        state.review.opened.connect(self._show_review)
        self.models.case_chosen.connect(state.open_change)
        state.labelling.ended.connect(self._end_labelling)
        state.worklist_wanted.connect(self.show_worklist)
        for change in (state.review.changed, state.viewport.options_changed, context.preferences.calls_changed):
            change.connect(self.commands.refresh)
        context.told.connect(lambda news: self.statusBar().showMessage(news, _NEWS_MS))
        context.warned.connect(self.notice.warn)
        context.crashed.connect(self.report_crash)
        context.device_known.connect(lambda device: self._device.setText(f"Models run on {device}  ·"))
        state.editor.declined.connect(
            lambda why: self.notice.warn(why, self.commands["insist"].iconText(), state.editor.insist)
        )
        state.editor.acted.connect(self.notice.hide)
        state.reporting.opened.connect(
            lambda draft: dialogs.open_dialog(ReportDialog(self, state.reporting, state.archives, draft))
        )
        state.intake.progressed.connect(self._show_progress)
        state.intake.finished.connect(self._report_import)

    def show_worklist(self) -> None:
        self.state.review.close()
        self.notice.hide()
        self._screens.setCurrentWidget(self.worklist)
        self.worklist.setFocus()

    def show_models(self) -> None:
        self.state.models.load(self._task_in_hand())
        self.state.review.close()
        self.notice.hide()
        self._screens.setCurrentWidget(self.models)
        self.models.setFocus()

    def start_labelling(self, *, positives_only: bool = False) -> None:
        self.state.labelling.start(self._task_in_hand(), positives_only=positives_only)

    def _end_labelling(self, news: str) -> None:
        self.show_models()
        self.notice.warn(news)

    def _task_in_hand(self) -> str:
        study = None if self._screens.currentWidget() is self.models else self._in_hand()
        return study.task if study else self.state.models.task

    def _show_review(self) -> None:
        self.notice.hide()
        self._screens.setCurrentWidget(self.review)
        self.review.panes.setFocus()

    def show_shortcuts(self) -> None:
        keys = [(command.shortcut, command.text) for command in self.commands.declared if command.shortcut]
        dialogs.show_columns(self, "Keys and mouse", _MOUSE, keys)

    def report_crash(self, error: BaseException) -> None:
        log = log_crash(self.state.context.desk.folder, error)
        text = f"Something went wrong, and that step was not done. Your earlier work is saved.\nThe log is {log}."
        dialogs.tell(self, "Unexpected error", text, repr(error))

    def _in_hand(self) -> WorklistRow | None:
        if self.state.review.is_open:
            return next(
                (row for row in self.state.worklist.all_rows if row.study_id == self.state.review.study.id), None
            )
        return self.worklist.selected

    def _show_progress(self, done: int, total: int, item: str) -> None:
        self._importing.setVisible(bool(item))
        self._working.setText(f"Working on {item[:40]}")
        self._progress.setRange(0, total)
        self._progress.setValue(done)

    def _report_import(self, report: ImportReport) -> None:
        headline, details = dialogs.import_summary(report)
        if not details:
            self.statusBar().showMessage(headline, _NEWS_MS)
            return
        self.notice.warn(
            f"{headline} {details.splitlines()[0]}", "Details…", lambda: dialogs.show_text(self, headline, details)
        )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            # The source must never be told that its files were moved.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        self.state.intake.add([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.notice.fit()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.state.context.preferences.remember("window", self.saveGeometry())
        self.state.context.preferences.remember("review", self.review.saveState())
        self.hide()
        self.state.close()
