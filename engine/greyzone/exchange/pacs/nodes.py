"""The archives that a workspace knows. Their passwords are in the system keyring, never in a file."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically

Result = TypeVar("Result")
NODES_FILE = "pacs.json"
ADDRESS_FORMS = "dicom://TITLE@host:104, dicoms://TITLE@host:2762 for TLS, or https://host/dicom-web"
_KEYRING_SERVICE = "Greyzone PACS"
_THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")
_LONGEST_TITLE = 16


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    address: str
    user: str = ""
    authority_file: str = ""
    """The certificate that the archive's own must be signed by, where that is not a public authority."""
    our_title: str = "GREYZONE"
    listen_port: int | None = None
    """Retrieves by C-MOVE, listening here meanwhile. Without it, C-GET needs no open port."""
    timeout_s: float = 30.0

    def __post_init__(self) -> None:
        try:
            url, _ = self.url, self.url.port
        except ValueError as error:
            raise Refusal(f"The address is not valid: {error}.") from error
        if url.password or (self.is_web and url.username):
            raise Refusal("Leave the user and password out of the address. They have fields of their own.")
        known = self.is_web or (url.scheme in ("dicom", "dicoms") and url.username and url.port)
        if not (known and url.hostname and self.name.strip()):
            raise Refusal(f"An archive needs a name, and an address such as {ADDRESS_FORMS}.")
        for title in () if self.is_web else (self.title, self.our_title):
            if not (title.strip() and len(title) <= _LONGEST_TITLE and title.isascii() and "\\" not in title):
                raise Refusal(f'"{title}" is not an AE title: it needs 1 to {_LONGEST_TITLE} plain characters.')
        if self.user and not self.encrypted and url.hostname not in _THIS_COMPUTER:
            raise Refusal("The password would cross the network unencrypted. Use https:// or dicoms://.")
        if self.listen_port and (url.scheme != "dicom" or not 0 < self.listen_port < 2**16):
            raise Refusal("Listening needs a port from 1 to 65535 and a dicom:// address, since it is not encrypted.")
        if self.authority_file and not self.encrypted:
            raise Refusal("A certificate needs an https:// or dicoms:// address.")

    @property
    def url(self) -> SplitResult:
        return urlsplit(self.address)

    @property
    def is_web(self) -> bool:
        return self.url.scheme in ("http", "https")

    @property
    def encrypted(self) -> bool:
        return self.url.scheme in ("https", "dicoms")

    @property
    def title(self) -> str:
        return unquote(self.url.username or "")

    def password(self) -> str:
        import keyring

        if (password := _with_keyring(lambda: keyring.get_password(_KEYRING_SERVICE, self._account))) is None:
            raise Refusal(f"The keyring has no password for {self.name}. Add the archive again.")
        return password

    def keep_password(self, password: str) -> None:
        import keyring

        _with_keyring(lambda: keyring.set_password(_KEYRING_SERVICE, self._account, password))

    def forget_password(self) -> None:
        import keyring

        if _with_keyring(lambda: keyring.get_password(_KEYRING_SERVICE, self._account)) is not None:
            _with_keyring(lambda: keyring.delete_password(_KEYRING_SERVICE, self._account))

    @property
    def _account(self) -> str:
        # With the address in it, a password can never be sent to another host.
        return f"{self.user} at {self.address}"


def _with_keyring(work: Callable[[], Result]) -> Result:
    from keyring.errors import KeyringError

    try:
        return work()
    except KeyringError as error:
        raise Refusal("The system keyring is missing or locked, and passwords are kept nowhere else.") from error


def read_nodes(workspace: Path) -> dict[str, Node]:
    path = workspace / NODES_FILE
    try:
        return {own["name"]: Node(**own) for own in json.loads(path.read_bytes())} if path.exists() else {}
    except (ValueError, TypeError, KeyError) as error:
        raise Refusal(f"{path} is damaged. Delete it, and add the archives again.") from error


def write_nodes(workspace: Path, nodes: dict[str, Node]) -> None:
    write_atomically(workspace / NODES_FILE, json.dumps(list(map(asdict, nodes.values())), indent=1).encode())
