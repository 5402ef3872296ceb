"""The settings of one archive."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from greyzone.domain.errors import Refusal
from greyzone.exchange.pacs.nodes import ADDRESS_FORMS, Node
from greyzone_app.screens.widgets import column, label

_EXAMPLE = Node("PACS", "dicom://PACS@pacs.example:104")


class ArchiveForm(QDialog):
    def __init__(self, parent: QWidget, node: Node | None, save: Callable[[Node, str | None], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Archive")
        shown, self._save = node or _EXAMPLE, save
        self.name = QLineEdit(shown.name)
        self.address = QLineEdit(node.address if node else "", placeholderText=_EXAMPLE.address)
        self._our_title = QLineEdit(shown.our_title)
        self._user = QLineEdit(shown.user, placeholderText="If it asks for one")
        self._password = QLineEdit(echoMode=QLineEdit.EchoMode.Password, placeholderText="Kept in the system keyring")
        self._authority = QLineEdit(shown.authority_file, placeholderText="A file, if your hospital signs its own")
        self._port = QSpinBox(maximum=2**16 - 1, value=shown.listen_port or 0)
        self._port.setSpecialValueText("Off (C-GET)")
        self._timeout = QSpinBox(minimum=1, maximum=3600, value=round(shown.timeout_s), suffix=" s")
        self.problem, form = label(tone="warning", wrap=True), QFormLayout()
        for caption, field in {
            "Name": self.name,
            "Address": self.address,
            "": label(ADDRESS_FORMS, "quiet", wrap=True),
            "Our AE title": self._our_title,
            "User": self._user,
            "Password": self._password,
            "Certificate authority": self._authority,
            "Listen for C-MOVE on port": self._port,
            "Time-out": self._timeout,
        }.items():
            form.addRow(caption, field)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(form, self.problem, buttons, margin=12, spacing=8))
        self.setMinimumWidth(90 * self.fontMetrics().averageCharWidth())
        self.address.setFocus()

    def accept(self) -> None:
        fields = (self.name, self.address, self._user, self._authority, self._our_title)
        name, address, user, authority, our_title = (field.text().strip() for field in fields)
        try:
            node = Node(name, address, user, authority, our_title, self._port.value() or None, self._timeout.value())
        except Refusal as error:
            self.problem.setText(str(error))
            return
        self._save(node, self._password.text() or None)
        super().accept()
