"""The window's side of the 3D process. Nothing here imports VTK."""

import multiprocessing
import os
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from greyzone.domain.errors import Refusal
from greyzone.domain.processes import exit_with_parent

NO_OPENGL = "OpenGL is not available on this computer, so there is no 3D view. Everything else works."


class RenderProcess:
    """Calls methods of one `scene.Scene` in the other process."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._pool.submit(_call, method, *arguments).result()
        except (BrokenExecutor, ImportError) as error:
            raise Refusal(NO_OPENGL) from error

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def probe_opengl() -> tuple[bool, str]:
    """Whether 3D can be drawn, and by what or why not."""
    process = RenderProcess()
    try:
        return True, process.call("describe")
    except Refusal as error:
        return False, str(error)
    finally:
        process.close()


def _prepare() -> None:
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    exit_with_parent()


def _call(method: str, *arguments: Any) -> Any:
    from greyzone_app.rendering.scene import the_scene

    return getattr(the_scene(), method)(*arguments)
