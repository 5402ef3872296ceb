"""The log of unexpected errors. It holds where an error arose and never its message, which may quote a patient."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

_LOG_BYTES = 10**6


def log_crash(workspace: Path, error: BaseException) -> Path:
    from importlib.metadata import version

    path, lines = (
        workspace / "greyzone.log",
        [f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, Greyzone {version('greyzone')}"],
    )
    cause: BaseException | None = error
    while cause:
        frames = traceback.extract_tb(cause.__traceback__)
        lines += [type(cause).__name__, *(f"  {Path(f.filename).name}:{f.lineno} in {f.name}" for f in frames)]
        cause = cause.__cause__
    with suppress(OSError):  # A full disk must not hide the error itself.
        path.touch(mode=0o600)
        path.write_bytes(path.read_bytes()[-_LOG_BYTES:] + "\n".join([*lines, "", ""]).encode())
    return path
