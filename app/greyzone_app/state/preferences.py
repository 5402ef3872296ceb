"""The reader's settings, remembered in the workspace."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal

from greyzone.domain.calls import Strategy


class Preferences(QObject):
    calls_changed = Signal()
    """The strategy changed, or whether calls are hidden."""

    def __init__(self, workspace: Path, parent: QObject) -> None:
        super().__init__(parent)
        self._store = QSettings(str(workspace / "settings.ini"), QSettings.Format.IniFormat, self)
        self.strategy = Strategy.SPECIFIC if self._store.value("strategy") == Strategy.SPECIFIC else Strategy.SENSITIVE
        self.hide_calls = bool(self._store.value("hide_calls", False, bool))

    def set_strategy(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self._store.setValue("strategy", strategy.value)
        self.calls_changed.emit()

    def set_hide_calls(self, hide: bool) -> None:
        self.hide_calls = hide
        self._store.setValue("hide_calls", hide)
        self.calls_changed.emit()

    def text(self, key: str) -> str:
        return str(self._store.value(key, ""))

    def layout(self, key: str) -> QByteArray:
        stored = self._store.value(key)
        return stored if isinstance(stored, QByteArray) else QByteArray()

    def remember(self, key: str, value: str | QByteArray) -> None:
        self._store.setValue(key, value)

    def save(self) -> None:
        self._store.sync()
