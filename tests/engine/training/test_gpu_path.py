"""Every path that a GPU takes, on a stand-in that holds it to a GPU's rules."""

from dataclasses import replace

import pytest
import torch

from greyzone.domain.marks import Mark
from greyzone.models import device, loaded
from greyzone.tasks.brain.template import template
from greyzone.tasks.registry import TASKS
from greyzone.training import candidates
from greyzone.training.plan import Plan
from greyzone.training.run import prepare, train, write_draft
from greyzone.usecases import analysis
from support.pretend_gpu import DEVICE, PretendGpu
from support.scans import balls
from support.workspaces import import_table, made_up_visits, strict_brain_table, write_table


@pytest.fixture
def gpu(monkeypatch):
    caches = (device.best_device, loaded.call_model, loaded.outline_model)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for cached in caches:
        cached.cache_clear()
    with PretendGpu() as pretend:
        yield pretend
    for cached in caches:
        cached.cache_clear()


def test_the_stand_in_refuses_what_a_gpu_refuses(gpu):
    there, here = torch.ones(2, device=DEVICE), torch.ones(2)
    for wrong in (lambda: there + here, lambda: (2 * there).numpy(), lambda: here[there > 0], there.double):
        with pytest.raises((RuntimeError, TypeError)):
            wrong()
    assert (there[here > 0] * here[0]).cpu().numpy().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "scan", "mark"), [("lung", lambda: balls(((0, 0, 0), 9)), Mark((0, 0, 0))), ("brain", template, None)]
)
def test_a_scan_is_outlined_and_called(gpu, tmp_path, name, scan, mark):
    task = TASKS[name]
    sample = analysis.with_person(analysis.outline(task, scan(), mark), 72, "F")
    assert analysis.read_sample(analysis.active_model(tmp_path, task), task, sample).score.drivers
    assert gpu.operations


@pytest.mark.parametrize("from_scratch", [False, True])
@pytest.mark.parametrize("name", TASKS)
def test_retrain_trains_the_whole_network_with_every_term(gpu, data, desk, tmp_path, monkeypatch, name, from_scratch):
    for recipe in ("FINE_TUNING", "FROM_SCRATCH"):
        monkeypatch.setattr(candidates, recipe, replace(getattr(candidates, recipe), epochs=1 + from_scratch))
    monkeypatch.setattr("greyzone.training.terms._PAN_STEPS", 2)
    monkeypatch.setattr("greyzone.training.terms._BATCH", 4)
    labels = ("negative", "unsure", "positive", "positive", "", "", "")
    rows = [row | {"label": labels[k % 7]} for k, row in enumerate(made_up_visits(data, every=26))]
    table = tmp_path / "synthetic.csv"
    import_table(desk, write_table(table, rows) if name == "lung" else strict_brain_table(table, 60, 30), name)
    job, before = prepare(desk.folder, TASKS[name], from_scratch, lambda _: None), gpu.operations
    plan = Plan.of(job.material.cases)
    assert name == "brain" or (plan.uses_unlabelled and plan.uses_follow_up and plan.uses_sites)
    assert write_draft(job, train(job, lambda _: None), tmp_path / "draft").version
    assert gpu.operations > before


@pytest.mark.parametrize("name", ["udm", "pan", "mkd", "stable"])
def test_an_experiment_runs(gpu, run, data, tmp_path, name):
    rows = made_up_visits(data, every=37)
    assert run("experiment", name, "--quick", "--data", write_table(tmp_path / "synthetic.csv", rows))[1]["results"]
    assert gpu.operations
