import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from greyzone.cohorts.folds import patient_folds
from greyzone.experiments import figures, mkd, synthetic_nodules
from greyzone.experiments.cohort import labelled, rotating_splits, site_splits
from greyzone.experiments.design import Answers, Comparison, Settings, Trial
from greyzone.experiments.networks import CubeNetwork
from greyzone.experiments.running import run_all
from greyzone.learning.backbones import DenseNet3d, FiveStageCnn
from greyzone.learning.pu_baselines import PuRisk
from greyzone.training.fitting import Recipe, fit_udm
from support.workspaces import made_up_visits, strict_brain_table, write_table

METHODS = {
    "udm": {"CE", "MSE", "Poisson", "NSB", "Binary", "UDM", "UDM+CS", "UDM+CS+c-a", "UDM+CS+c-c", "UDM, c-a offsets"},
    "pan": {"KL-PAN", "JS-PAN", "uPU", "nnPU", "nnPUSB", "A-GAN", "Unlabelled as negative", "Full supervision"},
    "mkd": {"One branch", "Two branches", "Three branches", "Three branches and unpaired scans, L1"},
    "stable": {"Plain", "Stable", "Head size alone", "Outlined volume alone"},
}


@pytest.mark.parametrize("name", METHODS)
def test_a_quick_run_writes_tables_and_plots_and_resumes(run, data, tmp_path, name):
    code, said, progress = run("experiment", name, "--quick", "--data", data, "--out", tmp_path)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert code == 0
    assert METHODS[name] <= {row["method"] for row in rows}
    assert {row["comparison"] for row in rows if row["method"] == "Majority class"} == {r["comparison"] for r in rows}
    assert any(row["paper"] for row in rows)
    assert all((tmp_path / f"{row['comparison']}.png").read_bytes().startswith(b"\x89PNG") for row in rows)
    assert "figures mean nothing" in (tmp_path / "results.md").read_text()
    assert "done before" not in progress
    if name == "stable":
        _, again, progress = run("experiment", name, "--quick", "--data", data, "--out", tmp_path)
        assert again == said
        assert all("done before" in line for line in progress.splitlines())


@pytest.mark.parametrize("name", METHODS)
def test_each_takes_a_users_cohort(run, data, tmp_path, name):
    rows = made_up_visits(data, every=37)
    rows[-1]["image"] = tmp_path / "gone.nii.gz"
    code, said, _ = run("experiment", name, "--quick", "--data", write_table(tmp_path / "synthetic.csv", rows))
    assert (code, len(said["skipped"])) == (0, 1)
    assert {own["comparison"] for own in said["results"]} == {"cohort"}


def test_what_a_cohort_cannot_support_is_refused(run, tmp_path):
    table = strict_brain_table(tmp_path / "synthetic.csv", 40, 0)
    assert "needs a site" in run("experiment", "stable", "--data", table)[2]
    assert "reads images" in run("experiment", "mkd", "--data", table)[2]
    assert "15 patients" in run("experiment", "udm", "--data", strict_brain_table(tmp_path / "few.csv", 9, 40))[2]
    np.savez(tmp_path / "other.npz", pictures=np.zeros(3))
    assert "needs the arrays" in run("experiment", "pan", "--data", tmp_path / "other.npz")[2]
    if not torch.cuda.is_available():
        assert "GPU" in run("experiment", "udm", "--data", table, "--backbone", "paper")[2]


def test_pan_takes_a_3d_npz(run, tmp_path):
    random = np.random.default_rng(0)
    arrays = {"images": random.integers(0, 255, (40, 8, 8, 8), np.uint8), "labels": np.arange(40)[:, None] % 2}
    np.savez(
        tmp_path / "own.npz", **{part + kind: arrays[kind] for part in ("train_", "val_", "test_") for kind in arrays}
    )
    assert run("experiment", "pan", "--quick", "--data", tmp_path / "own.npz")[1]["results"][0]["comparison"] == "own"


def test_no_patient_is_in_two_parts_of_a_split():
    random = np.random.default_rng(0)
    patients, labels, sites = random.integers(60, size=200), random.integers(-1, 2, 200), random.choice(list("AB"), 200)
    sites[patients < 40] = "C"
    by_fold = list(rotating_splits(patient_folds(patients, labels), Settings()))
    assert sorted(np.concatenate([split.test for split in by_fold])) == list(range(200))
    for split in (*by_fold, *site_splits(sites, patients, labels)):
        parts = [set(patients[part]) for part in (split.training, split.validation, split.test)]
        assert sum(map(len, parts)) == len(set.union(*parts))


def test_intervals_are_binomial_gains_are_paired_and_other_data_is_not_resumed(tmp_path):
    cases, ran = np.arange(400), []

    def answers():
        ran.append(True)
        return {
            name: Answers(cases, (cases < right).astype(int), cases * 0.0) for name, right in (("a", 200), ("b", 208))
        }

    trials, measures = [Trial("", 0, answers)], {"Accuracy": figures.accuracy}
    comparison = Comparison("c", "", "", np.ones(400, int), cases, "data", trials, measures, "a")
    for own in (comparison, comparison, replace(comparison, fingerprint="other data")):
        ((_, results),) = run_all([own], Settings(), tmp_path, lambda *_: None)
    first, second = figures.figures_of(comparison, results)
    assert len(ran) == 2
    assert (first.value, first.low, first.high) == pytest.approx((50, 45.1, 54.9), abs=1)
    assert (second.gain, second.gain_low, second.gain_high) == pytest.approx((2, 0.7, 3.4), abs=0.4)


def test_the_pu_risks_have_their_worked_values():
    # σ(−2) = 0.1192, so R₊ = 0.0596 and R₋ = 0.1192 − 0.4404.
    logits = torch.tensor([2.0]), torch.tensor([-2.0])
    assert float(PuRisk(0.5, non_negative=False)(*logits)) == pytest.approx(0.0596 - 0.3212, abs=1e-4)
    assert float(PuRisk(0.5)(*logits)) == pytest.approx(0.3212, abs=1e-4)


def test_the_five_stage_cnn_has_the_papers_size():
    assert sum(weight.numel() for weight in FiveStageCnn().parameters()) == 14_464_672


@pytest.mark.parametrize("backbone", [DenseNet3d, FiveStageCnn])
def test_the_papers_3d_backbones_train_a_step(backbone):
    network = CubeNetwork(backbone())
    before = next(network.parameters()).clone()
    fit_udm(network, labelled({"cube": torch.rand(2, 1, 32, 32, 32)}, np.array([-1, 1])), Recipe(1, stable_share=1.0))
    assert not torch.equal(next(network.parameters()).cpu(), before)


def test_the_papers_resnet_trains_through_every_branch():
    scans = synthetic_nodules.generate(10, 5)
    comparison = mkd._comparison("", "", scans, Settings(1, quick=True, paper_backbone=True))
    assert all(np.isfinite(own.scores).all() for own in comparison.trials[-1].run().values())
