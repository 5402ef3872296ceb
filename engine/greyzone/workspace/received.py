"""Scans that came from an archive. They are the only source files that the workspace owns."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from greyzone.workspace.database import Database

FOLDER = "received"


def folder_for(workspace: Path, study_uid: str) -> Path:
    (workspace / FOLDER).mkdir(mode=0o700, exist_ok=True)
    return workspace.absolute() / FOLDER / hashlib.sha256(study_uid.encode()).hexdigest()[:24]


def discard_unused(database: Database, workspace: Path, folders: Iterable[Path]) -> None:
    """Of these folders, those that no series reads from."""
    for folder in folders:
        if not database.value("SELECT 1 FROM series WHERE instr(source, ?) LIMIT 1", folder.name):
            shutil.rmtree(workspace / FOLDER / folder.name, ignore_errors=True)
