"""The files that people really bring, through the command line and through the window. Both must agree."""

import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from pydicom import uid

from greyzone.imaging.geometry import Geometry
from greyzone.imaging.volume_files import write_nifti
from support.dicom import enhanced, noise, write_series, write_volume
from support.driver import LEFT
from support.scans import balls

TESTS = Path(__file__).parents[1]
BALL, BALL_MM3 = (8.0, -6.0, 5.0), np.pi / 6 * 12**3


def scan(folder, steps=((0, 0, 1.25), (0, 0.8, 0), (0.8, 0, 0)), **tags):
    volume = balls((BALL, 12), grid=Geometry.centred((36, 64, 64), (0, 0, 0), np.array(steps)))
    return write_volume(folder, volume, **tags)


def changed(folder, change, **tags):
    change(scan(folder, **tags))
    return folder


def rescaled_by_slice(folder):
    volume = balls((BALL, 12))
    stored = type(volume)(volume.voxels + 50 * np.arange(48)[:, None, None], volume.geometry)
    return write_volume(folder, stored, each=lambda index: {"RescaleIntercept": -50 * index, "RescaleSlope": 1})


def as_nifti(folder, change=lambda voxels: voxels):
    volume = balls((BALL, 12))
    write_nifti(type(volume)(change(volume.voxels), volume.geometry), folder / "scan.nii.gz")
    return folder / "scan.nii.gz"


def with_second_series(folder, **tags):
    write_series(scan(folder, StudyInstanceUID="1.2.3"), noise((3, 64, 64)), prefix="other", **tags)
    return folder


MEASURED = {
    "a zip": lambda folder: shutil.make_archive(folder, "zip", scan(folder / "nested" / "光盘 é").parent),
    "a report mixed in": lambda folder: changed(folder, lambda own: (own / "report.xml").write_text("<a/>")),
    "shuffled numbers": lambda folder: scan(folder, each=lambda index: {"InstanceNumber": index * 7 % 36}),
    "overlapping slices": lambda folder: scan(folder, SliceThickness=2.5),
    "gantry tilt": lambda folder: scan(folder, ((0, 0, 1.25), (0, 0.76, -0.25), (0.8, 0, 0))),
    "prone and feet first": lambda folder: scan(folder, ((0, 0, -1.25), (0, -0.8, 0), (0.8, 0, 0))),
    "a gap elsewhere": lambda folder: changed(folder, lambda own: (own / "0002").unlink()),
    "a truncated slice elsewhere": lambda folder: changed(folder, lambda own: cut_short(own / "0002")),
    "every file twice": lambda folder: changed(folder, lambda own: shutil.copytree(own, own / "again")),
    "a localizer": lambda folder: with_second_series(folder, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
    "a second reconstruction": lambda folder: with_second_series(folder, SliceThickness=5),
    "enhanced multi-frame": lambda folder: enhanced(scan(folder)),
    "a rescale for each slice": rescaled_by_slice,
    "MONOCHROME1": lambda folder: scan(folder, PhotometricInterpretation="MONOCHROME1"),
    "JPEG 2000": lambda folder: scan(folder, syntax=uid.JPEG2000Lossless),
    "big endian": lambda folder: scan(folder, syntax=uid.ExplicitVRBigEndian),
    "blank id, bad date": lambda folder: scan(folder, PatientID="", StudyDate="20241399", PatientName="<b>x</b>"),
    "NIfTI with NaN": lambda folder: as_nifti(folder, lambda voxels: np.where(voxels < -900, np.nan, voxels)),
}
REFUSED = {
    "a gap in the nodule": (lambda folder: changed(folder, lambda own: (own / "0022").unlink()), "missing"),
    "no geometry": (lambda folder: scan(folder, each=lambda _: {"ImagePositionPatient": None}), "no position"),
    "thick slices": (lambda folder: scan(folder, SliceThickness=7), "7 mm"),
    "CT scaled to bytes": (lambda folder: as_nifti(folder, lambda v: ((v + 1100) / 6).astype(np.uint8)), "Hounsfield"),
}


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-500])


@pytest.mark.parametrize("kind", MEASURED)
def test_a_ball_has_its_true_volume_in_both(start, run, tmp_path, kind):
    path = tmp_path / MEASURED[kind](tmp_path / "scan")
    said = run("analyze", path, "--task", "lung", f"--at={','.join(map(str, BALL))}")[1]
    app = start()
    app.add(path)
    assert len(app.state.worklist.rows) == 1
    app.open()
    app.click(BALL)
    for measured in (said, app.review.selected.measurements):
        assert measured["volume_mm3"] == pytest.approx(BALL_MM3, rel=0.17)
        assert measured["mean_hu"] == pytest.approx(-60, abs=60)
    assert app.review.selected.centre_lps_mm == pytest.approx(BALL, abs=0.5)


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_measured_is_refused_in_both_with_the_cause(start, run, tmp_path, kind):
    build, cause = REFUSED[kind]
    code, _, error = run("analyze", path := build(tmp_path / "scan"), "--task", "lung", "--at=8,-6,5")
    assert (code, cause in error) == (1, True)
    assert run("import", path, "--task", "lung")[1]["imported"] == 1
    app = start()
    app.open()
    app.qtbot.mouseClick(app.pane(), LEFT, pos=app.pixel(app.pane(), BALL)) if "gap" in kind else app.press("Shift+O")
    app.settle()
    assert (app.review.selected, cause in app.notice) == (None, True)


def test_each_real_series_converts_to_its_reference_or_opens_with_a_notice(start, run, data, tmp_path):
    app = start()
    for folder in (path for path in sorted((data / "dicom").iterdir()) if path.is_dir()):
        code, said, _ = run("convert", folder, out := tmp_path / "out.nii.gz")
        if (reference := folder.with_suffix(".nii.gz")).exists():
            ours, theirs = (nibabel.as_closest_canonical(nibabel.load(path)) for path in (out, reference))
            assert np.allclose(ours.affine, theirs.affine, atol=0.01)
            assert np.allclose(ours.get_fdata(), theirs.get_fdata().reshape(ours.shape), atol=0.01)
        else:
            assert said["error" if code else "notices"]
        app.add(folder)
    for row in app.state.worklist.rows:
        app.open(study_id=row.study_id)
        assert app.review.visits[0].volume is not None


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_damaged_files_of_every_kind_are_read_or_refused_under_a_memory_cap(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "support.damaging", tmp_path], cwd=TESTS, capture_output=True, timeout=200
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    read, refused = map(int, done.stdout.split())
    assert min(read, refused) > 50
