"""Names the Linux libraries that Qt needs and cannot find. Qt's own message for this is a crash."""

import ctypes
import os
import shutil
import sys

_ALWAYS = {
    # Library: its package on Debian and Ubuntu
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_FOR_X11 = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def missing_libraries(*, windowed: bool) -> str:
    """A message with the command that installs what is missing; blank where nothing is."""
    if sys.platform != "linux":
        return ""
    needed = _ALWAYS | (_FOR_X11 if windowed and not os.environ.get("WAYLAND_DISPLAY") else {})
    missing = [library for library in needed if not _loads(library)]
    if not missing:
        return ""
    if shutil.which("dnf"):
        command = "sudo dnf install " + " ".join(f"'{library}()(64bit)'" for library in missing)
    else:
        command = "sudo apt-get install " + " ".join(needed[library] for library in missing)
    return f"Greyzone needs these system libraries: {', '.join(missing)}. Install them with:\n  {command}"


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
