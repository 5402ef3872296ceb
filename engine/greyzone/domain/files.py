"""Writing files so that a crash leaves the old content or the new, and only their owner can read them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greyzone.domain.errors import Refusal


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Gives an empty file to write, which then takes the place of `path`."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with drafted(path) as draft:
        draft.write_bytes(content)


@contextmanager
def drafted_folder(path: Path) -> Iterator[Path]:
    """Gives a folder to fill, which then becomes `path`. That must be new or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise Refusal(f"{path} is not empty, and nothing in it will be overwritten. Choose a new folder.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        (draft := Path(folder, path.name)).mkdir(mode=0o700)
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
