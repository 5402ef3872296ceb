"""Opens the workspace folder and its SQLite file, with one connection for each thread."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from greyzone.domain.errors import Refusal

FORMAT_VERSION = 1
DATABASE_FILE = "greyzone.sqlite"
_WAIT_FOR_WRITER_S = 60


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / DATABASE_FILE
        self._connections: dict[int, sqlite3.Connection] = {}
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._prepare()
        except (OSError, sqlite3.Error, Refusal) as error:
            self.close()
            raise Refusal(f"Cannot open the workspace {folder}: {error}.") from error

    def _prepare(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise Refusal(f"a newer Greyzone wrote it (format {version}; this one reads {FORMAT_VERSION}). Upgrade")
        if version == FORMAT_VERSION:
            return
        self.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            if self.value("PRAGMA user_version") == 0:  # Another process may have got here first.
                for statement in Path(__file__).with_name("schema.sql").read_text(encoding="utf-8").split(";\n"):
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @property
    def _connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            connection = sqlite3.connect(self.path, _WAIT_FOR_WRITER_S, isolation_level=None, check_same_thread=False)
            self._connections[thread] = connection
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            # Else a removed patient would stay readable in the file's free pages.
            connection.execute("PRAGMA secure_delete = ON")
            # An acknowledged label must survive a power cut, which WAL's usual setting does not promise.
            connection.execute("PRAGMA synchronous = FULL")
        return self._connections[thread]

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, *values).fetchall()
        return rows[0][0] if rows else None

    def insert(self, table: str, *, on_conflict: str = "ABORT", **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        cursor = self.execute(
            f"INSERT OR {on_conflict} INTO {table} ({', '.join(values)}) VALUES ({marks})", *values.values()
        )
        return cursor.lastrowid or 0

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. Inside another transaction, it joins that one."""
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        try:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            with connection:
                yield
        except sqlite3.OperationalError as error:
            raise Refusal(f"The workspace could not be {'written' if writing else 'read'}: {error}.") from error

    def copy_to(self, target: sqlite3.Connection) -> None:
        try:
            self._connection.backup(target)
        except sqlite3.Error as error:
            raise Refusal(f"The workspace could not be copied: {error}.") from error

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()
