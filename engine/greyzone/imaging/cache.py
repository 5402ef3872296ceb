"""Decoded arrays on disk, memory-mapped when they are reopened. The folder can be deleted at any time."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from greyzone.domain.files import drafted
from greyzone.imaging.geometry import Array

DEFAULT_LIMIT_BYTES = 10 * 10**9
SHORT_DIGEST = 24


class ArrayCache:
    def __init__(self, folder: Path, limit_bytes: int = DEFAULT_LIMIT_BYTES) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes

    def get(self, key: str) -> tuple[Array, dict[str, Any]] | None:
        path = self._folder / f"{key}.npy"
        try:
            mapped = np.load(path, mmap_mode="r")
            with path.open("rb") as file:
                file.seek(mapped.offset + mapped.nbytes)
                header = json.load(file)
            path.touch()
        except (OSError, ValueError, EOFError):
            return None
        return np.asarray(mapped), header

    def put(self, key: str, array: Array, header: dict[str, Any]) -> None:
        # A cache that cannot be written, as on a full disk, only makes the next opening slower.
        with suppress(OSError):
            self._make_room(array.nbytes)
            with drafted(self._folder / f"{key}.npy") as draft, draft.open("wb") as file:
                np.save(file, array)
                file.write(json.dumps(header).encode())

    def forget(self, digests: Sequence[str]) -> None:
        """Deletes every entry whose key holds the start of one of these, and any draft that a crash left."""
        for path in self._folder.glob("*"):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif any(digest[:SHORT_DIGEST] in path.name for digest in digests):
                path.unlink(missing_ok=True)

    def _make_room(self, needed_bytes: int) -> None:
        entries = [(path.stat(), path) for path in self._folder.glob("*.npy")]
        excess_bytes = needed_bytes + sum(status.st_size for status, _ in entries) - self._limit_bytes
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
            if excess_bytes <= 0:
                break
            with suppress(OSError):  # Windows keeps a file that is mapped.
                path.unlink()
                excess_bytes -= status.st_size
