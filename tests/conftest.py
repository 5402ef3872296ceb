import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if sys.platform == "linux":
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    from support import DATA

    if not DATA.is_dir():
        pytest.skip(f"needs the public data in {DATA}; set GREYZONE_DATA")
    return DATA


@pytest.fixture
def desk(tmp_path):
    from greyzone.usecases.desk import Desk

    with Desk(tmp_path / "workspace", reader="first reader") as opened:
        yield opened


@pytest.fixture(scope="session")
def chests(data):
    """The two whole LIDC-IDRI scans, upright, each with its nodules' reference samples."""
    from greyzone import load_volume
    from greyzone.tasks.sample import Sample

    found = {}
    for scan in sorted((data / "lidc-scans").glob("LIDC-*")):
        volume = load_volume(scan).upright()
        masks = sorted((data / "lidc-scans" / "masks").glob(f"{scan.stem}_*"))
        found[scan.stem[-1]] = volume, {path.name[15:-7]: Sample.cut(volume, load_volume(path)) for path in masks}
    return found


@pytest.fixture
def run(capsys, tmp_path):
    """Runs a command on the `desk` fixture's workspace, and gives its exit code, JSON and standard error."""
    from greyzone.cli.main import main

    def command(*arguments, workspace=tmp_path / "workspace"):
        code = main([*map(str, arguments), "--workspace", str(workspace), "--json"], lambda: (False, "none here"))
        printed = capsys.readouterr()
        return code, json.loads(printed.out), printed.err

    return command


@pytest.fixture
def orthanc(tmp_path_factory):
    """Starts an Orthanc with these settings, and stops it after the test."""
    from support.orthanc import Orthanc, missing

    if reason := missing():
        pytest.skip(reason)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Orthanc(tmp_path_factory.mktemp("orthanc"), **settings))


@pytest.fixture(autouse=True)
def no_real_workspace(monkeypatch, tmp_path):
    monkeypatch.setattr("greyzone.usecases.desk.user_data_path", lambda *_, **__: Path(tmp_path, "default-workspace"))
