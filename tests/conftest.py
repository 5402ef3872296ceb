import os
import sys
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


@pytest.fixture(autouse=True)
def no_real_workspace(monkeypatch, tmp_path):
    monkeypatch.setattr("greyzone.usecases.desk.user_data_path", lambda *_, **__: Path(tmp_path, "default-workspace"))
