import csv
import subprocess
import sys

import nibabel
import numpy as np
import pytest

from greyzone.imaging.volume_files import write_nifti
from greyzone.tasks.brain.template import template_path
from greyzone.tasks.lung.phantom import PhantomNodule, chest
from support.dicom import noise, write_series, write_volume
from support.scans import ball_mask, balls


@pytest.fixture
def scan(tmp_path):
    write_nifti(balls(((-3, 2, 1), 12)), tmp_path / "scan.nii.gz")
    return tmp_path / "scan.nii.gz"


def test_import_lists_what_it_set_aside_and_refuses_when_that_is_everything(run, tmp_path):
    folder = write_series(tmp_path / "cd", noise())
    (folder / "readme.html").write_text("hello")
    code, result, _ = run("import", folder)
    assert (code, result["imported"], [item["path"] for item in result["skipped"]]) == (
        0,
        1,
        [str(folder / "readme.html")],
    )
    code, result, error = run("import", folder / "readme.html")
    assert (code, result["imported"], "not a DICOM image" in error) == (1, 0, True)


def test_convert_writes_the_volume_as_read_and_never_over_its_source(run, tmp_path):
    code, result, _ = run("convert", write_series(tmp_path / "cd", noise()), out := tmp_path / "out.nii.gz")
    assert (code, result["shape"]) == (0, [10, 12, 5])
    np.testing.assert_array_equal(nibabel.load(out).get_fdata().T, noise())
    assert run("convert", out, out)[0] == 1


def test_analyze_measures_calls_and_writes_a_mask_on_the_source_grid(run, scan, tmp_path):
    code, result, _ = run("analyze", scan, "--task", "lung", "--at=-3,2,1", "--mask", tmp_path / "mask.nii.gz")
    mask = nibabel.load(tmp_path / "mask.nii.gz")
    assert (code, result["call"] in ("negative", "unsure", "positive")) == (0, True)
    assert sum(result["probabilities"].values()) == pytest.approx(1)
    assert result["volume_mm3"] == pytest.approx(905, rel=0.2)
    assert result["volume_mm3"] == pytest.approx(mask.get_fdata().sum() * 1.25 * 0.7**2)
    np.testing.assert_allclose(
        nibabel.affines.apply_affine(mask.affine, np.argwhere(mask.get_fdata()).mean(0)), (3, -2, 1), atol=0.5
    )


def test_analyze_names_the_series_that_it_chose(run, tmp_path):
    volume = balls(((-3, 2, 1), 12))
    for name, thickness_mm in (("Thick", 5), ("Thin", 1.25)):
        tags = {"StudyInstanceUID": "1.2.3", "SeriesDescription": name, "SliceThickness": thickness_mm}
        write_volume(tmp_path / "study" / name, volume, **tags)
    _, result, _ = run("analyze", tmp_path / "study", "--task", "lung", "--at=-3,2,1")
    assert result["notices"] == ["Of 2 stacks, the thinnest complete axial CT was read: Thin (48 images)."]


def test_analyze_refuses_clear_lung_and_the_wrong_kind_of_scan(run, scan):
    assert "--insist" in run("analyze", scan, "--task", "lung", "--at=18,18,18")[2]
    for arguments in ((scan, "--task", "brain"), (template_path(), "--task", "lung", "--at=0,0,0")):
        code, _, error = run("analyze", *arguments)
        assert (code, error.startswith("Cannot assess: ")) == (1, True)


def test_a_head_without_age_and_sex_is_measured_but_not_called(run):
    code, result, _ = run("analyze", template_path(), "--task", "brain")
    assert (code, result["call"], result["reason"]) == (0, None, "It needs the patient's age and sex.")
    assert result["left_mm3"] == pytest.approx(result["right_mm3"], rel=0.02)  # The template is symmetric.


def test_register_and_prior_follow_a_shifted_chest(run, tmp_path):
    write_nifti(chest([PhantomNodule((-80, -15, 40), 12)]), current := tmp_path / "current.nii")
    write_nifti(
        chest([PhantomNodule((-80, -15, 40), 9.5)], shift_mm=(4, -3, 7), seed=1), prior := tmp_path / "prior.nii"
    )
    (tmp_path / "in.csv").write_text("name;x;y;z\n=a;-80;-15;40,5\n")
    assert (
        run("register", current, prior, "--points", tmp_path / "in.csv", "--out", tmp_path / "out.csv")[1]["points"]
        == 1
    )
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert ([float(row[axis]) for axis in "xyz"], row["name"]) == (pytest.approx([-76, -18, 47.5], abs=1), "'=a")
    result = run("analyze", current, "--task", "lung", "--at=-80,-15,40", "--prior", prior)[1]
    assert result["volume_mm3"] / result["prior_volume_mm3"] == pytest.approx((12 / 9.5) ** 3, rel=0.12)


def test_predict_keeps_a_line_for_every_row(run, scan, tmp_path):
    write_nifti(ball_mask(balls().geometry, (-3, 2, 1), 12), tmp_path / "mask.nii")
    (table := tmp_path / "t.csv").write_text(
        "id,patient,image,mask\na,p,scan.nii.gz,mask.nii\nb,p,scan.nii.gz,\nc,p,no.nii,mask.nii\n"
    )
    code, result, _ = run("predict", table, "--task", "lung", "--strategy", "c-c", "--out", tmp_path / "out.csv")
    scored, *refused = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (code, sum(result["counts"].values()), result["counts"][scored["call"]]) == (0, 1, 1)
    assert list(scored)[:6] == ["id", "score", "p_negative", "p_unsure", "p_positive", "call"]
    assert [(row["id"], row["call"], bool(row["reason"])) for row in refused] == [("b", "", True), ("c", "", True)]


def test_doctor_reports_versions_device_and_opengl(run):
    _, result, _ = run("doctor")
    assert result["versions"]["numpy"] == np.__version__
    assert (result["device"][:3] in ("CPU", "GPU"), result["opengl"]["available"]) == (True, False)


@pytest.mark.parametrize(
    "arguments",
    [["--task", "lung"], ["--task", "liver"], ["--task", "lung", "--at=1,2"], ["--task", "lung", "--at=nan,0,0"]],
)
def test_wrong_usage_exits_2(run, scan, arguments):
    with pytest.raises(SystemExit, match="2"):
        run("analyze", scan, *arguments)


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from greyzone_app.launch import command\ntry: command()\nfinally: print('numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("False\n")
