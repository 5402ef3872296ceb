import shutil
import sqlite3
import stat
import sys

import numpy as np
import pytest

from greyzone import Refusal
from greyzone.domain.errors import SourceUnavailable
from greyzone.domain.records import Verdict
from greyzone.imaging.volume_files import write_nifti
from greyzone.usecases import reviewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.intake import import_paths
from greyzone.usecases.opening import open_series
from greyzone.usecases.summaries import main_series
from support.charts import add_study, click
from support.dicom import image, noise, save, write_series
from support.scans import ball_mask, balls
from support.workspaces import write_table


def patients_after(desk, folder, *studies):
    for index, tags in enumerate(studies):
        write_series(folder / str(index), noise(seed=index), StudyInstanceUID=f"1.{index}", **tags)
    import_paths(desk, [folder], None)
    return len({row.patient_id for row in desk.worklist()})


@pytest.mark.parametrize(
    ("first", "second", "patients"),
    [
        ({}, {}, 1),
        ({"PatientBirthDate": "19500101"}, {}, 1),
        ({"PatientID": ""}, {"PatientID": ""}, 2),
        ({"PatientID": "ANON"}, {"PatientID": "ANON"}, 2),
        ({"PatientID": "1", "PatientName": "A^B"}, {"PatientID": "2", "PatientName": "A^B"}, 2),
        ({"PatientBirthDate": "19500101"}, {"PatientBirthDate": "19610101"}, 2),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, 2),
        ({"PatientName": "A^B"}, {"PatientName": "C^D"}, 2),
    ],
)
def test_patients_are_joined_only_by_an_id_that_nothing_contradicts(desk, tmp_path, first, second, patients):
    assert patients_after(desk, tmp_path / "scans", first, second) == patients


def test_names_in_any_script_and_invalid_dates_import(desk, tmp_path):
    tags = {"SpecificCharacterSet": "GB18030", "PatientName": "王^小東", "StudyDate": "20241399", "PatientAge": "old"}
    patients_after(desk, tmp_path / "scans", tags)
    assert [(row.name, row.date) for row in desk.worklist()] == [("王 小東", "")]


def test_one_bad_file_does_not_stop_the_rest_and_a_second_import_adds_nothing(desk, tmp_path):
    folder = write_series(tmp_path / "scans", noise())
    (folder / "broken.nii.gz").write_bytes(b"not gzip")
    first, second = (import_paths(desk, [folder, tmp_path / "absent"], None) for _ in range(2))
    assert (first.imported, second.imported, second.already_present, len(desk.worklist())) == (1, 0, 1, 1)
    assert sorted(item.path for item in first.skipped) == [str(tmp_path / "absent"), str(folder / "broken.nii.gz")]


def test_the_same_images_under_two_patients_are_pointed_out(desk, tmp_path):
    for name in "AB":
        write_series(tmp_path / name, noise(), PatientID=name, StudyInstanceUID=f"1.{ord(name)}")
    assert "another patient" in import_paths(desk, [tmp_path / "A", tmp_path / "B"], None).notices[0]


def test_the_thinnest_complete_axial_series_is_preselected(desk, tmp_path):
    for name, step_mm, count in (("thick", 5, 30), ("thin", 2, 60), ("gappy", 1, 120)):
        positions = [(0, 0, step_mm * (k + (name == "gappy" and k > 50))) for k in range(count)]
        write_series(
            tmp_path / "s" / name,
            noise((count, 4, 4)),
            positions,
            SeriesInstanceUID=f"1.{step_mm}",
            SeriesDescription=name,
        )
    save(image(noise()[0], (0, 0, 0), 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), tmp_path / "s" / "scout")
    import_paths(desk, [tmp_path / "s"], None)
    chart = desk.chart(desk.worklist()[0].patient_id)
    assert main_series(chart, chart.studies[0]).summary.acquisition.description == "thin"


def test_moved_files_keep_their_labels_and_are_relinked_by_importing_again(desk, tmp_path):
    opened = add_study(desk, tmp_path / "usb", balls(((0, 0, 0), 9)))
    reviewing.label(desk, opened.patient_id, click(desk, opened, (0, 0, 0)), Verdict.UNSURE)
    series = desk.chart(opened.patient_id).studies[0].series[0]
    (tmp_path / "usb").rename(tmp_path / "archive")
    with pytest.raises(SourceUnavailable, match="no longer at"):
        open_series(desk, series)
    import_paths(desk, [tmp_path / "archive"], None)
    shutil.rmtree(desk.folder / "cache")
    np.testing.assert_array_equal(open_series(desk, series).voxels, opened.volume.voxels)
    assert desk.chart(opened.patient_id).findings[0].label.verdict is Verdict.UNSURE


def test_changed_files_never_show_stale_voxels(desk, tmp_path):
    write_nifti(balls(), tmp_path / "a.nii")
    import_paths(desk, [tmp_path / "a.nii"], None)
    write_nifti(balls(seed=1), tmp_path / "a.nii")
    with pytest.raises(SourceUnavailable, match="has changed"):
        open_series(desk, desk.chart(1).studies[0].series[0])


def test_a_cohort_imports_with_labels_links_and_what_needs_marking(desk, tmp_path):
    for name, diameter_mm in (("a", 8), ("b", 12), ("c", 5)):
        write_nifti(volume := balls(((0, 0, 0), diameter_mm)), tmp_path / f"{name}.nii")
        write_nifti(ball_mask(volume.geometry, (0, 0, 0), diameter_mm), tmp_path / f"{name}-mask.nii")
    (table := tmp_path / "cohort.csv").write_text(
        "id,patient,image,mask,x,y,z,label,date,lesion\n"
        "a,p,a.nii,a-mask.nii,,,,unsure,2023-01-01,L\nb,p,b.nii,,0,0,0,malignant,2024-01-01,L\n"
        "c,q,c.nii,,,,,benign,,\nd,r,gone.nii,,,,,,,\n"
    )
    first, second = (import_paths(desk, [table], None) for _ in range(2))
    assert (first.imported, second.imported, len(first.skipped)) == (3, 0, 1)
    before, after = desk.chart(1).findings
    assert (before.lesion_id, before.label.verdict, after.label.verdict) == (after.lesion_id, "unsure", "positive")
    assert "Needs marking" in desk.worklist()[-1].note


def test_a_brain_table_of_volumes_needs_no_images(desk, tmp_path):
    (table := tmp_path / "t.csv").write_text(
        "id,patient,left_mm3,right_mm3,icv_mm3,age,sex,label\n1,p,1900,1900,1450000,72,F,AD\n"
    )
    assert import_paths(desk, [table], None).imported == 1
    assert [(row.task, row.sensitive_flag) for row in desk.worklist()] == [("brain", "positive")]


def test_a_corrected_table_updates_age_and_sex_without_a_second_study(desk, tmp_path):
    def imported(age, sex, side_mm3=1900):
        row = {"id": 1, "patient": "p", "left_mm3": side_mm3, "right_mm3": 1900, "icv_mm3": 1450000}
        return import_paths(desk, [write_table(tmp_path / "t.csv", [row | {"age": age, "sex": sex}])], None)

    imported("", "")
    assert [row.sensitive_flag for row in desk.worklist()] == ["no call"]
    assert (imported(72, "F").notices, [row.sensitive_flag for row in desk.worklist()]) == ([], ["positive"])
    assert imported(72, "F").imported == 0
    assert imported(42, "F").notices == ["row 2 (1): its age changed from 72.0 to 42.0."]
    assert [row.sensitive_flag for row in desk.worklist()] == ["no call"]
    assert "Both are kept" in imported(42, "F", side_mm3=2900).notices[0]


def test_an_id_from_another_table_never_relabels_a_different_nodule(desk, tmp_path):
    write_nifti(volume := balls(((-12, 0, 0), 8), ((12, 0, 0), 8)), tmp_path / "scan.nii")

    def imported(x_mm, diameter_mm, label):
        write_nifti(ball_mask(volume.geometry, (x_mm, 0, 0), diameter_mm), tmp_path / "mask.nii")
        row = {"id": 1, "patient": "p", "image": "scan.nii", "mask": "mask.nii", "label": label}
        return import_paths(desk, [write_table(tmp_path / "t.csv", [row])], None)

    imported(-12, 8, "benign")
    assert "already names another finding" in imported(12, 8, "malignant").skipped[0].reason
    assert "mask differs" in imported(-12, 10, "benign").notices[0]
    assert [finding.label.verdict for finding in desk.chart(1).findings] == ["negative"]


def test_a_workspace_from_a_newer_version_is_refused_untouched(tmp_path):
    with Desk(tmp_path):
        pass
    connection = sqlite3.connect(tmp_path / "greyzone.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = (tmp_path / "greyzone.sqlite").read_bytes()
    with pytest.raises(Refusal, match="newer Greyzone"):
        Desk(tmp_path)
    assert (tmp_path / "greyzone.sqlite").read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_only_the_owner_can_read_a_workspace(desk):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (desk.folder, desk.database.path)] == [0o700, 0o600]
