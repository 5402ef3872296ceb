"""Turns declared commands into the menus' actions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from greyzone.domain.records import Verdict
from greyzone_app import theme


@dataclass(frozen=True)
class Command:
    key: str
    menu: str
    """Levels are joined by "/"."""
    text: str
    shortcut: str
    run: Callable[[], object]
    available: Callable[[], object] = lambda: True
    ticked: Callable[[], bool] | None = None
    brief: str = ""
    """Its caption on a button, where `text` is too long."""


class Actions(dict[str, QAction]):
    def __init__(self, window: QMainWindow, declared: list[Command]) -> None:
        super().__init__()
        self.declared = declared
        menus: dict[str, QMenu] = {}
        for command in declared:
            top, _, inner = command.menu.partition("/")
            if top not in menus:
                menus[top] = window.menuBar().addMenu(top)
            if command.menu not in menus:
                menus[command.menu] = menus[top].addMenu(inner)
            action = self[command.key] = menus[command.menu].addAction(command.text)
            action.setShortcut(QKeySequence(command.shortcut))
            action.setAutoRepeat(command.menu == "View/Move" or command.shortcut in "[]")
            action.setIconText(command.brief or command.text)
            action.setToolTip(f"{command.text} ({command.shortcut})" if command.shortcut else command.text)
            action.setCheckable(command.ticked is not None or command.key in list(Verdict))
            action.triggered.connect(partial(self._run, command))
        for verdict in (Verdict.NEGATIVE, Verdict.UNSURE, Verdict.POSITIVE):
            self[verdict].setIcon(theme.flag_icon(verdict))
        self.refresh()

    def refresh(self) -> None:
        for command in self.declared:
            self[command.key].setEnabled(bool(command.available()))
            if command.ticked:
                self[command.key].setChecked(command.ticked())

    def _run(self, command: Command, *_: object) -> None:
        command.run()
        self.refresh()
