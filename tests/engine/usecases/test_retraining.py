import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock
from scipy import ndimage

from greyzone import Refusal, load_volume
from greyzone.domain.runs import Step
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.volume import Volume
from greyzone.imaging.volume_files import write_nifti
from greyzone.training.cases import read_cases
from greyzone.usecases import model_versions, retraining, reviewing
from greyzone.usecases.desk import Desk, active_card
from greyzone.usecases.labelling import label_queue
from support.workspaces import WORDS, import_table, lidc_rows, strict_brain_table, write_table

GREYZONE = shutil.which("greyzone", path=str(Path(sys.executable).parent))


def retrain(desk, task="brain", tell=lambda _: None, **options):
    return retraining.retrain(desk, task, from_scratch=options.get("from_scratch", False), tell=tell)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("labelled") / "workspace") as desk:
        import_table(desk, strict_brain_table(desk.folder.parent / "table.csv"), "brain")
    return desk.folder


@pytest.fixture
def strict(labelled, tmp_path):
    with Desk(shutil.copytree(labelled, tmp_path / "copy")) as desk:
        yield desk


def state_of(desk):
    return (
        active_card(desk.folder, "brain"),
        read_cases(desk.database, "brain"),
        [v.card for v in model_versions.list_versions(desk, "brain")],
    )


def test_a_promoted_model_rescores_what_is_open_travels_and_rolls_back(strict, tmp_path):
    bundled, before = active_card(strict.folder, "brain"), strict.worklist()
    kept = next(row for row in before if row.sensitive_flag == "negative")
    reviewing.finish(strict, kept.patient_id, kept.study_id)
    report = retrain(strict)
    retraining.rescore(strict, "brain")
    assert (report.outcome, active_card(strict.folder, "brain").version) == ("promoted", report.version)
    versions = {row.patient_id: strict.chart(row.patient_id).findings[0].score.model_version for row in before}
    assert [patient for patient, version in versions.items() if version != report.version] == [kept.patient_id]
    assert retrain(strict).outcome == "rejected"  # The same labels again: its own out-of-fold answers are as good.

    model_versions.export_version(strict, report.version, exported := tmp_path / "model.zip")
    assert zipfile.ZipFile(exported).namelist() == ["card.json", "weights.safetensors"]
    with Desk(tmp_path / "elsewhere") as other:
        model_versions.activate(other, "brain", model_versions.import_version(other, exported).version)
        assert (active_card(other.folder, "brain").version, active_card(other.folder, "brain").base) == (
            report.version,
            "",
        )
        exported.write_bytes(exported.read_bytes().replace(b"lower_threshold", b"lower_threshald"))
        with pytest.raises(Refusal, match="damaged"):
            model_versions.import_version(other, exported)

    model_versions.roll_back(strict, "brain")
    retraining.rescore(strict, "brain")
    assert active_card(strict.folder, "brain") == bundled
    assert [row.sensitive_flag for row in strict.worklist()] == [row.sensitive_flag for row in before]


def test_a_killed_worker_changes_nothing(strict):
    before = state_of(strict)

    def kill(step: Step):
        if step.loss is not None:
            for child in multiprocessing.active_children():
                child.kill()

    with pytest.raises(Refusal, match="stopped unexpectedly"):
        retrain(strict, tell=kill)
    assert state_of(strict) == before


def test_a_killed_app_takes_its_worker_with_it_and_changes_nothing(strict):
    before = state_of(strict)
    with subprocess.Popen(
        [GREYZONE, "train", "--task", "brain", "--workspace", strict.folder], stderr=subprocess.PIPE, text=True
    ) as app:
        next(line for line in app.stderr if "Training without" in line)
        children = psutil.Process(app.pid).children()
        app.kill()
    _, alive = psutil.wait_procs(children, timeout=2)
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert state_of(strict) == before


def test_a_second_retrain_is_refused_while_one_runs(strict):
    with FileLock(strict.folder / "retrain.lock"), pytest.raises(Refusal, match="Another Retrain"):
        retrain(strict)


@pytest.mark.skipif(sys.platform != "linux", reason="limits a running process's file size")
def test_a_full_disk_changes_nothing(strict):
    before = state_of(strict)

    def fill(step: Step):
        if step.loss is not None:
            for child in multiprocessing.active_children():
                psutil.Process(child.pid).rlimit(psutil.RLIMIT_FSIZE, (100, 100))

    with pytest.raises(Refusal, match="could not be saved"):
        retrain(strict, tell=fill)
    assert state_of(strict) == before


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun's loopback set-up differs elsewhere")
def test_the_same_command_trains_on_two_processes_under_torchrun(strict):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        "--no-python",
    ]
    command = [GREYZONE, "train", "--task", "brain", "--from-scratch", "--workspace", strict.folder, "--json"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, env=environment, timeout=240)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["comparisons"][0]["cases"] == 240
    assert len(model_versions.list_versions(strict, "brain")) == 2


def test_with_no_labels_it_says_what_to_do(desk):
    report = retrain(desk, "lung")
    assert (report.outcome, report.version, "Label 100 more" in report.reason) == ("undecided", "", True)


def test_positives_alone_train_by_pu_from_samples_whose_scans_are_gone(desk, data, tmp_path):
    rows, scans = lidc_rows(data), tmp_path / "scans"
    labelled = [row for row in rows[1200:] if row["label"] == "malignant"][:40]
    rows = labelled + [row | {"label": "", "truth": row["label"]} for row in rows[:400]]
    scans.mkdir()
    table = [row | {"truth": row.get("truth", ""), "image": shutil.copy(row["image"], scans)} for row in rows]
    import_table(desk, write_table(tmp_path / "table.csv", table), "lung")
    shutil.rmtree(scans)
    shutil.rmtree(desk.folder / "cache", ignore_errors=True)

    assert "Look for likely positives among 400" in " ".join(retraining.plan_lines(desk, "lung"))
    report = retrain(desk, "lung")
    assert report.outcome == "undecided"
    assert "Label 60 more cases on the Label screen, with at least 5 negative and 5 unsure" in report.reason
    malignant = [table[case.finding_id - 1]["truth"] == "malignant" for case in label_queue(desk, "lung")]
    assert np.mean(malignant[:25]) > 0.7 > 0.25 > np.mean(malignant)

    model_versions.activate(desk, "lung", report.version)
    retraining.rescore(desk, "lung")
    assert not desk.chart(1).findings[0].score.validated


def planted_atrophy(image, mask, grade):
    """Synthetic: the outer 0, 1 or 2 mm of the hippocampus become fluid, and the crop is mirrored into a pair."""
    kept = ndimage.distance_transform_edt(mask.voxels > 0) > grade
    voxels = np.where((mask.voxels > 0) & ~kept, 0.3 * np.median(image.voxels), image.voxels).astype(np.float32)
    pair = (
        np.concatenate([voxels[..., ::-1], voxels], axis=2),
        np.concatenate([2 * kept[..., ::-1], kept], axis=2).astype(np.uint8),
    )
    return [Volume(own, Geometry.axial(own.shape, (1, 1, 1))) for own in pair]


def test_the_3d_network_learns_a_planted_graded_atrophy(desk, data, tmp_path):
    rows = []
    for k, path in enumerate(sorted((data / "hippocampus" / "images").iterdir())[:150:2]):
        crop = (load_volume(own).upright() for own in (path, path.parents[1] / "masks" / path.name))
        for name, volume in zip(("image", "mask"), planted_atrophy(*crop, k % 3), strict=True):
            write_nifti(volume, tmp_path / f"{name}{k}.nii")
        rows.append(
            {
                "id": k,
                "patient": f"synthetic-{k}",
                "image": f"image{k}.nii",
                "mask": f"mask{k}.nii",
                "label": WORDS[k % 3],
            }
        )
    import_table(desk, write_table(tmp_path / "table.csv", rows), "brain")
    card = model_versions.find(desk, retrain(desk, from_scratch=True).version).card
    assert card.architecture == "regions"
    assert min(card.measured["auc_negative_against_rest"], card.measured["auc_positive_against_rest"]) > 0.85
