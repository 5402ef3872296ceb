"""What is in `dist`, as a user gets it: in a path with spaces, with no Python on PATH. `.ci/run` builds it first."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from pypdf import PdfReader

from support.studies import LARGE, write_study
from support.workspaces import strict_brain_table, write_table

DIST = Path(__file__).parents[2] / "dist"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "My Programs é"
    yield shutil.copytree(DIST / "Greyzone", folder, symlinks=True)
    shutil.rmtree(folder)


@pytest.fixture
def frozen(build, tmp_path):
    def run(program, *arguments, display=False):
        command = [shutil.which("env"), "PATH=/nowhere", build / program, *arguments]
        command = [shutil.which("xvfb-run"), "--auto-servernum", *command] if display else command
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def greyzone(frozen):
    return lambda *arguments, **options: json.loads(frozen("greyzone", *arguments, "--json", **options))


def test_the_self_test_passes(frozen):
    assert frozen("greyzone-app", "--self-test") == "Self-test passed.\n"


def test_a_real_compressed_chest_and_a_real_head_give_what_the_source_gives(greyzone, run, data):
    chest = (data / "lidc-scans" / "LIDC-IDRI-0001", "--task", "lung", "--at=56.2,86.3,-115")
    head = (data / "brain-heads" / "aomic-0001.nii.gz", "--task", "brain", "--age", 70, "--sex", "M")
    for arguments in (chest, head):
        assert greyzone("analyze", *arguments)["score"] == pytest.approx(
            run("analyze", *arguments)[1]["score"], abs=0.01
        )


def test_3d_draws_under_xvfb(greyzone):
    assert greyzone("doctor", display=True)["opengl"]["available"]


def test_a_report_is_written_as_pdf_seg_and_sr(greyzone, tmp_path):
    scan = write_study(tmp_path / "scan", syntax="1.2.840.10008.1.2.4.90")
    row = {"id": 1, "patient": "synthetic", "image": scan} | dict(zip("xyz", LARGE, strict=True))
    greyzone("import", write_table(tmp_path / "table.csv", [row]))
    files = greyzone("report", 1, "--sign", "A Reader", "--pdf", "report.pdf", "--dicom", "out")["files"]
    assert [Path(file).name.split("-")[0] for file in files] == ["report.pdf", "SEG", "SR"]
    assert "小明" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


def test_a_retrain_completes_in_its_worker_and_an_experiment_runs(greyzone, tmp_path):
    greyzone("import", table := strict_brain_table(tmp_path / "synthetic.csv"))
    assert greyzone("train", "--task", "brain")["outcome"] == "promoted"
    assert greyzone("experiment", "udm", "--quick", "--data", table)["results"]


@pytest.mark.parametrize("protocol", ["dimse", "web"])
def test_it_retrieves_from_an_archive(greyzone, orthanc, tmp_path, protocol):
    server = orthanc()
    server.upload(write_study(tmp_path / "scan"))
    assert greyzone("pacs", "retrieve", server.addresses[protocol], "--patient", "MRN-4711")["imported"] == 1


def test_it_carries_its_licences(build):
    text = (build / "THIRD-PARTY-LICENCES.txt").read_text()
    assert all(
        f"\n{name} " in text for name in ("torch", "vtk", "PySide6_Essentials", "pydicom", "WenQuanYi", "Python")
    )


def test_the_wheel_carries_the_models_and_runs_outside_the_checkout(tmp_path):
    with zipfile.ZipFile(next(DIST.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = """
import greyzone, greyzone_resources, greyzone_app.launch, os
assert all(own.__file__.startswith(os.getcwd()) for own in (greyzone, greyzone_resources, greyzone_app))
greyzone_app.launch.app()
"""
    done = subprocess.run([sys.executable, "-c", script, "--self-test"], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == "Self-test passed.\n", done.stderr
