"""A line under the toolbar for what the reader must see, with at most one thing to do about it."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from greyzone_app.screens.widgets import button, label, row


class NoticeBar(QFrame):
    """It lies over its parent, so that showing it never moves the image under the reader's pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notice")
        self._apply: Callable[[], object] = lambda: None
        self.text, self._remedy = label(wrap=True), button("", lambda: self._apply())
        layout = row(self.text, self._remedy, button("Dismiss", self.hide), margin=4)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def warn(self, text: str, remedy: str = "", apply: Callable[[], object] = lambda: None) -> None:
        self.text.setText(text)
        self._remedy.setText(remedy)
        self._remedy.setVisible(bool(remedy))
        self._apply = apply
        self.fit()
        self.show()
        self.raise_()

    def fit(self) -> None:
        if parent := self.parentWidget():
            self.setGeometry(0, 0, parent.width(), self.heightForWidth(parent.width()))
