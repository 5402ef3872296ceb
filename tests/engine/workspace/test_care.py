import csv
import gzip
import stat
import subprocess
import sys
import time
import zipfile
from datetime import date

import numpy as np
import pytest

from greyzone.domain.calls import Strategy
from greyzone.domain.records import LabelKind, Verdict
from greyzone.usecases import care, comparing, reviewing, signing
from greyzone.usecases.desk import Desk
from greyzone.usecases.intake import analyse_unasked, import_paths
from greyzone.usecases.opening import open_series
from greyzone.workspace import received
from greyzone.workspace.reports import read_reports
from support.killing import survive_kills
from support.studies import LARGE, marked, write_study
from support.workspaces import import_table, strict_brain_table, write_table


def everything_in(folder):
    contents = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return b"".join(gzip.decompress(own) if own[:2] == b"\x1f\x8b" else own for own in contents)


@pytest.fixture
def patient(desk, tmp_path):
    """Two visits of one labelled nodule. The later one came from an archive, and is signed."""
    _, (lesion,) = marked(desk, write_study(tmp_path / "prior", "20240310", 9, Manufacturer="St Elsewhere"), [LARGE])
    study, (again, other) = marked(desk, write_study(received.folder_for(desk.folder, "1.2.3")))
    comparing.relink(desk, study.patient_id, lesion, study.study_id, again)
    reviewing.label(desk, study.patient_id, again, Verdict.POSITIVE, LabelKind.OUTCOME)
    reviewing.label(desk, study.patient_id, other, Verdict.NOT_A_LESION)
    signing.sign(desk, signing.draft(desk, study.study_id, Strategy.SENSITIVE), "A private note.")
    return study.patient_id


def test_a_backup_restores_whole_elsewhere_and_never_over_a_workspace(desk, patient, run, tmp_path):
    chart, reports, backup = desk.chart(patient), read_reports(desk.database, 2), tmp_path / "backup.zip"
    assert run("backup", backup)[0] == 0
    assert "inside the workspace" in run("backup", desk.folder / "backup.zip")[2]
    assert "not empty" in run("restore", backup)[2]
    care.remove_patient(desk, patient)
    assert run("restore", backup, workspace=tmp_path / "new place")[0] == 0
    with Desk(tmp_path / "new place") as restored:
        assert (restored.chart(patient), read_reports(restored.database, 2)) == (chart, reports)
        assert open_series(restored, chart.studies[1].series[0]).voxels.shape == (48, 80, 80)
    for path in (backup, *(tmp_path / "new place").rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_a_damaged_or_foreign_backup_restores_nothing(desk, patient, run, tmp_path):
    run("backup", backup := tmp_path / "backup.zip")
    content = bytearray(backup.read_bytes())
    content[5000] ^= 1
    backup.write_bytes(content)
    with zipfile.ZipFile(foreign := tmp_path / "foreign.zip", "w") as archive:
        archive.writestr("../outside", "")
    for path in (backup, foreign):
        assert "damaged, or is not" in run("restore", path, workspace=tmp_path / "new")[2]
    assert not {"new", "outside"} & {path.name for path in tmp_path.iterdir()}


def test_a_removed_patient_leaves_no_trace_and_the_others_stay(desk, patient, run, tmp_path):
    alias, _ = marked(desk, write_study(tmp_path / "alias", "20230310", PatientID="ALIAS-99"), [LARGE])
    comparing.link_study(desk, alias.study_id, patient)
    other, _ = marked(
        desk, write_study(tmp_path / "other", "20220101", PatientID="B", PatientName="B", PatientBirthDate="")
    )
    kept = desk.chart(other.patient_id)
    assert "--yes" in run("remove", 1)[2]
    assert run("remove", 1, "--yes")[1]["studies"] == 3
    left = everything_in(desk.folder)
    assert not [words for words in ("MRN-4711", "ALIAS-99", "Zoë", "1958", "private note") if words.encode() in left]
    assert [path.stem for path in (desk.folder / "cache").iterdir()] == [kept.studies[0].series[0].digest]
    assert desk.chart(other.patient_id) == kept
    assert len(list((tmp_path / "prior").iterdir())) == 48
    assert desk.database.execute("PRAGMA foreign_key_check").fetchall() == []


def test_the_audit_trail_has_labels_undoing_sign_offs_and_stays_text(desk, patient, run, tmp_path):
    desk.reader = "=cmd()"
    reviewing.label(desk, patient, 1, Verdict.UNSURE)
    reviewing.undo(desk, patient)
    actions = run("audit", "--out", tmp_path / "audit.csv")[1]["actions"]
    assert [(own["action"], own["detail"], own["undone"]) for own in actions[-3:]] == [
        ("sign the report", "study 2", False),
        ("label unsure", "finding 1: unsure, opinion, blind", True),
        ("undo", "label unsure", False),
    ]
    assert list(csv.reader((tmp_path / "audit.csv").read_text().splitlines()))[-1][1:3] == ["'=cmd()", "MRN-4711"]


def test_an_export_names_nobody_and_imports_with_the_same_labels_scores_and_intervals(desk, patient, run, tmp_path):
    said = run("export", tmp_path / "out", "--task", "lung")[1]
    assert (said["exported"], said["left_out"]) == (2, 1)
    left = everything_in(tmp_path / "out")
    private = ("MRN-4711", "Zoë", "1958-03", "2025-03-10", "first reader", "Elsewhere", "private note", tmp_path.name)
    assert not [words for words in private if words.encode() in left]
    assert "not empty" in run("export", tmp_path / "out", "--task", "lung")[2]
    with Desk(tmp_path / "other") as other:
        assert not import_paths(other, [tmp_path / "out" / "cohort.csv"], None).skipped
        chart = other.chart(1)
    first, second = (date.fromisoformat(study.date) for study in chart.studies)
    assert ((second - first).days, len({finding.lesion_id for finding in chart.findings})) == (365, 1)
    assert [f.label and (f.label.verdict, f.label.kind) for f in chart.findings] == [None, ("positive", "outcome")]
    for theirs, ours in zip(chart.findings, desk.chart(patient).findings, strict=False):
        assert theirs.score.value == pytest.approx(ours.score.value, abs=1e-3)
    run("export", tmp_path / "named", "--task", "lung", "--identified")
    assert b"MRN-4711" in everything_in(tmp_path / "named")


def test_an_exported_head_is_a_crop_that_gets_the_same_call(desk, data, run, tmp_path):
    row = {"id": 1, "patient": 1, "image": data / "brain-heads" / "aomic-0001.nii.gz", "age": 70, "sex": "F"}
    import_table(desk, write_table(tmp_path / "head.csv", [row]), "brain")
    assert run("export", tmp_path / "out", "--task", "brain")[0] == 0
    with Desk(tmp_path / "other") as other:
        analyse_unasked(other, import_paths(other, [tmp_path / "out" / "cohort.csv"], None))
        (theirs,), (ours,) = other.chart(1).findings, desk.chart(1).findings
        image = other.sample(theirs.outline_id).image
    assert theirs.score.value == pytest.approx(ours.score.value, abs=1e-3)
    # The face lies some 80 mm in front of the hippocampi.
    assert np.multiply(image.geometry.shape, image.geometry.spacing_mm)[1] < 100


def test_the_command_line_imports_while_a_reader_labels(desk, tmp_path):
    import_table(desk, strict_brain_table(tmp_path / "first.csv", 0, 1), "brain")
    table = strict_brain_table(tmp_path / "more.csv", 0, 150)
    table.write_text(table.read_text().replace("synthetic-", "other-"))
    command = [sys.executable, "-c", "from greyzone_app.launch import command; command()", "import", table]
    given = 0
    with subprocess.Popen([*command, "--workspace", desk.folder], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if len(desk.worklist()) > 1:
                reviewing.label(desk, 1, 1, Verdict.UNSURE)
                given += 1
            time.sleep(0.02)
    assert (process.returncode, len(desk.worklist())) == (0, 151)
    assert sum(line.action == "label unsure" for line in care.audit_trail(desk)) == given > 0


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_kills_at_random_moments_lose_no_acknowledged_label(tmp_path):
    assert survive_kills(tmp_path, kills=15)["labelled"] > 0
