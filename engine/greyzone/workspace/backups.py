"""A workspace as one zip, and back."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from greyzone.domain.errors import Refusal
from greyzone.domain.files import drafted, drafted_folder
from greyzone.workspace import received
from greyzone.workspace.database import DATABASE_FILE, Database

_MANIFEST = "backup.json"
_KEPT = ("settings.ini", "pacs.json", "models/[!.]*/*", f"{received.FOLDER}/[!.]*/*")


def back_up(database: Database, workspace: Path, out: Path, progress: Callable[[int, int, str], None]) -> None:
    """Reading and labelling may go on meanwhile."""
    with drafted(out) as draft, zipfile.ZipFile(draft, "w") as archive:
        with tempfile.TemporaryDirectory(dir=draft.parent) as folder:
            with closing(sqlite3.connect(copy := Path(folder, DATABASE_FILE))) as target:
                database.copy_to(target)
            archive.write(copy, DATABASE_FILE)
        archive.writestr(_MANIFEST, json.dumps({"workspace": str(workspace.absolute())}))
        # Listed after the copy, so that every model and scan that the copy names is already in place.
        files = [path for pattern in _KEPT for path in workspace.glob(pattern) if path.is_file()]
        for done, path in enumerate(files):
            progress(done, len(files), "the backup")
            archive.write(path, path.relative_to(workspace))


def restore(backup: Path, workspace: Path) -> None:
    """Only into a new or empty folder, so that restoring can never lose work."""
    with drafted_folder(workspace) as draft:
        try:
            with zipfile.ZipFile(backup) as archive:
                old = json.loads(archive.read(_MANIFEST))["workspace"]
                archive.getinfo(DATABASE_FILE)
                if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(draft).free:
                    raise Refusal(f"There is not enough free space to restore {backup}.")
                archive.extractall(draft, [name for name in archive.namelist() if name != _MANIFEST])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise Refusal(f"Cannot restore {backup}: it is damaged, or is not a Greyzone backup.") from error
        for path in draft.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        with closing(Database(draft)) as database, database.transaction():
            _follow_received_scans(database, old, workspace.absolute())


def _follow_received_scans(database: Database, old: str, new: Path) -> None:
    for series_id, stored in database.execute("SELECT id, source FROM series").fetchall():
        source = json.loads(stored)
        for file in source["files"]:
            # The backup may be from a system with the other kind of slash.
            parts = file[0].removeprefix(old).replace("\\", "/").split("/")
            if file[0].startswith(old) and parts[:2] == ["", received.FOLDER]:
                file[0] = str(new.joinpath(*parts))
        database.execute("UPDATE series SET source = ? WHERE id = ?", json.dumps(source), series_id)
