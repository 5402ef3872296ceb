"""Keeps Python itself from stalling or crashing the window while the lanes work."""

import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

_THREAD_TURN_S = 0.0002
_COLLECT_EVERY_MS = 1000


class Interpreter(QTimer):
    """In force from its making until `release`."""

    _holders = 0

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        Interpreter._holders += 1
        # A repaint calls into Python hundreds of times, and each call waits this long for a busy lane.
        sys.setswitchinterval(_THREAD_TURN_S)
        if _TorchLoader not in sys.meta_path and sys.platform == "linux":
            sys.meta_path.insert(0, _TorchLoader)
        # Left to itself, the collector runs on any thread, and Qt crashes if a lane destroys a widget.
        gc.disable()
        self._modules = 0
        self.timeout.connect(self._collect)
        self.start(_COLLECT_EVERY_MS)

    def release(self) -> None:
        if self.isActive():
            self.stop()
            Interpreter._holders -= 1
            if not Interpreter._holders:
                gc.unfreeze()
                gc.enable()

    def _collect(self) -> None:
        if len(sys.modules) == self._modules:
            gc.collect()
        else:
            # What libraries load stays for good, and looking through torch's takes over 100 ms.
            self._modules = len(sys.modules)
            gc.freeze()


class _TorchLoader:
    """Python holds its lock for the 300 ms that torch's library takes to load. A call through ctypes lets go of it."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == "torch._C" and path:
            ctypes.CDLL(None).dlopen(bytes(Path(path[0], "lib", "libtorch_cpu.so")), os.RTLD_NOW)
