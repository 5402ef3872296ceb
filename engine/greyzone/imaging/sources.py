"""Files on disk and inside zips, behind one interface. A zip is read in place, never unpacked."""

import os
import threading
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from greyzone.domain.scans import Skipped

MAX_UNPACKED_BYTES = 50 * 10**9


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name


class Opener:
    """Opens source files from any thread, and reads each zip's directory only once per thread."""

    def __init__(self) -> None:
        self._archives: dict[tuple[int, str], zipfile.ZipFile] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for archive in self._archives.values():
            archive.close()

    def open(self, source: SourceFile) -> IO[bytes]:
        if not source.member:
            return Path(source.path).open("rb")
        thread = threading.get_ident()
        if (thread, source.path) not in self._archives:
            # One archive a thread, so that a folder of zips cannot use up the file handles.
            for stale in [key for key in list(self._archives) if key[0] == thread]:
                self._archives.pop(stale).close()
            self._archives[thread, source.path] = zipfile.ZipFile(source.path)
        return self._archives[thread, source.path].open(source.member)


def walk(paths: Iterable[Path], skipped: list[Skipped]) -> Iterator[SourceFile]:
    """Every file under `paths`, in a stable order. What cannot be entered is added to `skipped`."""

    def unreadable(error: OSError) -> None:
        skipped.append(Skipped(error.filename, error.strerror or str(error)))

    for path in (given.absolute() for given in paths):
        if not path.is_dir():
            yield from _expand(path, skipped)
            continue
        for folder, subfolders, names in os.walk(path, onerror=unreadable):
            subfolders.sort()
            for name in sorted(names):
                yield from _expand(Path(folder, name), skipped)


def _expand(path: Path, skipped: list[Skipped]) -> Iterator[SourceFile]:
    if not path.is_file():
        skipped.append(Skipped(str(path), "not a regular file" if path.exists() else "no such file or folder"))
    elif path.suffix.lower() != ".zip":
        yield SourceFile(str(path))
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
            skipped.append(Skipped(str(path), f"the zip cannot be opened ({error})"))
            return
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            skipped.append(Skipped(str(path), f"it unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**9} GB"))
        elif any(member.flag_bits & 1 for member in members):
            skipped.append(Skipped(str(path), "the zip has a password; unpack it first"))
        else:
            yield from (SourceFile(str(path), name) for name in sorted({member.filename for member in members}))


def stamp(paths: Iterable[str]) -> list[list[int]]:
    """Size and time of each file: a cheap sign that it has changed. Raises OSError for a missing one."""
    return [[status.st_size, status.st_mtime_ns] for status in map(os.stat, dict.fromkeys(paths))]
