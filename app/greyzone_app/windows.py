"""Opens windows on workspaces, and cleans up after them."""

import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path

from PySide6.QtWidgets import QApplication

from greyzone.usecases.desk import Desk, default_workspace
from greyzone_app import theme
from greyzone_app.screens.window import MainWindow
from greyzone_app.state.app import AppState

_LOG_BYTES = 10**6


def application() -> QApplication:
    existing = QApplication.instance()
    app = existing if isinstance(existing, QApplication) else QApplication(sys.argv[:1])
    app.setApplicationName("Greyzone")
    app.setWindowIcon(theme.flag_icon("unsure"))
    theme.apply_theme(app)
    return app


@contextmanager
def window_on(workspace: Path) -> Iterator[MainWindow]:
    with Desk(workspace) as desk, ExitStack() as others:

        def open_demo() -> None:
            others.enter_context(demo_window())

        window = MainWindow(AppState(desk), open_demo)
        log = RotatingFileHandler(
            workspace / "greyzone.log", maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True
        )
        log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("greyzone_app").addHandler(log)
        window.show()
        try:
            yield window
        finally:
            window.close()
            logging.getLogger("greyzone_app").removeHandler(log)
            log.close()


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
    with demo_window() if demo else window_on(workspace or default_workspace()) as window:
        sys.excepthook = lambda _, error, __: window.report_crash(error)
        if paths:
            window.state.intake.add(paths)
        return app.exec()
