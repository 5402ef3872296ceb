"""Opens windows on workspaces, and cleans up after them."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from greyzone.domain.errors import Refusal
from greyzone.usecases.desk import Desk, default_workspace
from greyzone_app import theme
from greyzone_app.screens.window import MainWindow
from greyzone_app.state.app import AppState
from greyzone_resources import ICON


def application() -> QApplication:
    existing = QApplication.instance()
    app = existing if isinstance(existing, QApplication) else QApplication(sys.argv[:1])
    app.setApplicationName("Greyzone")
    app.setWindowIcon(QIcon(str(ICON)))
    theme.apply_theme(app)
    return app


@contextmanager
def window_on(workspace: Path) -> Iterator[MainWindow]:
    with Desk(workspace) as desk, ExitStack() as others:

        def open_window(other: Path | None) -> None:
            try:
                others.enter_context(window_on(other) if other else demo_window())
            except Refusal as error:
                window.notice.warn(str(error))

        window = MainWindow(AppState(desk), open_window)
        window.show()
        try:
            yield window
        finally:
            window.close()


@contextmanager
def demo_window() -> Iterator[MainWindow]:
    # Windows cannot delete a scan that is still mapped into memory.
    with (
        tempfile.TemporaryDirectory(prefix="greyzone-demo-", ignore_cleanup_errors=True) as folder,
        window_on(Path(folder)) as window,
    ):
        window.setWindowTitle("Greyzone demo: synthetic scans, and nothing is kept")
        window.state.intake.add_demo()
        yield window


def run(workspace: Path | None, paths: Sequence[Path], *, demo: bool) -> int:
    app = application()
    with ExitStack() as stack:
        try:
            window = stack.enter_context(demo_window() if demo else window_on(workspace or default_workspace()))
        except Refusal as error:
            # Whoever started it with a double click has no terminal to read this in.
            if app.platformName() != "offscreen":
                QMessageBox(
                    QMessageBox.Icon.Critical, "Greyzone", str(error), textFormat=Qt.TextFormat.PlainText
                ).exec()
            raise
        sys.excepthook = lambda _, error, __: window.report_crash(error)
        if not demo and not window.state.context.preferences.text("reader"):
            window.state.set_reader(window.state.context.desk.reader)
            window.commands["reader"].trigger()
        if paths:
            window.state.intake.add(paths)
        return app.exec()
