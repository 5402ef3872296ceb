import os
import subprocess
import sys

import pytest
from PySide6.QtGui import QImage

from greyzone_app import system_libraries

LAUNCH = "from greyzone_app.launch import app; app()"


def python(*arguments, cwd=None):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True, cwd=cwd, env=environment)


def test_the_self_test_passes():
    done = python(LAUNCH, "--self-test")
    assert (done.returncode, done.stdout) == (0, "Self-test passed.\n"), done.stderr


def test_with_no_display_the_demo_saves_a_screenshot_and_prints_its_findings(tmp_path):
    done = python(LAUNCH, "--demo", cwd=tmp_path)
    assert all(words in done.stdout for words in ("(synthetic)", "nodule 1", "Lung-RADS 4B", "head 1")), done.stderr
    assert QImage(str(tmp_path / "greyzone-demo.png")).width() == 1366


def test_the_worklist_loads_neither_torch_nor_vtk(tmp_path):
    script = f"""
import sys, pathlib
from greyzone_app.windows import application, window_on
app = application()
with window_on(pathlib.Path({str(tmp_path)!r})):
    app.processEvents()
print([name for name in ("torch", "vtkmodules", "scipy", "pydicom") if name in sys.modules])
"""
    assert python(script).stdout == "[]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Qt brings its own libraries elsewhere")
def test_a_missing_system_library_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setattr(system_libraries, "_loads", lambda library: library != "libEGL.so.1")
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert system_libraries.missing_libraries(windowed=True).endswith("sudo apt-get install libegl1")
