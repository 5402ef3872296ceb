"""How soon the window and the command line answer, each in a new process."""

import os
import shutil
import subprocess
import sys
import sysconfig
import time

import numpy as np
from scans import NODULE_LPS_MM, SCRATCH, chest_300
from timing import against, duration, seconds

OURS = f"""
from pathlib import Path
from greyzone_app.windows import application, window_on
app = application()
with window_on(Path({str(SCRATCH / "start")!r})) as window:
    while not window.state.context.idle:
        app.processEvents()
    window.repaint()
    print("usable", flush=True)
"""
NAPARI = """
import napari
from qtpy.QtWidgets import QApplication
viewer = napari.Viewer()
QApplication.processEvents()
print("usable", flush=True)
viewer.close()
"""
UNDER_X = """
import sys
sys.path[:0] = {paths!r}
from starting import _usable_s
print(*(_usable_s(script) for script in {scripts!r}))
"""


def _usable_s(script):
    def once():
        start, environment = time.perf_counter(), os.environ | {"QT_QPA_PLATFORM": "xcb", "HOME": str(SCRATCH)}
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as process:
            assert process.stdout.readline() == b"usable\n"
            return time.perf_counter() - start

    return np.median([once() for _ in range(4)][1:])


def start():
    script = UNDER_X.format(paths=sys.path[:2], scripts=[OURS, NAPARI])
    ours_s, peer_s = map(float, subprocess.check_output(["xvfb-run", "-a", sys.executable, "-c", script]).split())
    yield against("Start, to a usable window", ours_s, "napari", peer_s)


def commands():
    def timed(*arguments):
        program = shutil.which("greyzone", path=sysconfig.get_path("scripts"))
        return duration(seconds(lambda: subprocess.run([program, *arguments], check=True, capture_output=True), 3))

    yield "`greyzone --help`", timed("--help"), ""
    nodule = (chest_300(), "--task", "lung", f"--at={','.join(map(str, NODULE_LPS_MM))}", "--workspace", SCRATCH)
    yield "`greyzone analyze`, one nodule in 300 slices", timed("analyze", *nodule), ""
