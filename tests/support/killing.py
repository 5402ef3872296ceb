"""Kills a process at random moments of importing, labelling and promoting, and checks the workspace each time."""

import itertools
import multiprocessing
import random
import shutil
import time
from collections import Counter
from dataclasses import replace
from unittest import mock

import torch

from greyzone.domain.records import Verdict
from greyzone.domain.runs import Outcome, RunReport
from greyzone.models.cards import read_card, write_card
from greyzone.usecases import retraining, reviewing
from greyzone.usecases.desk import Desk, active_card
from greyzone.usecases.intake import import_paths
from greyzone.usecases.opening import open_series
from greyzone.usecases.summaries import summarise
from greyzone.workspace import versions
from support.dicom import noise, write_series
from support.workspaces import import_table, strict_brain_table

_PATIENTS = 6


def _instant_training(workspace, task, from_scratch, draft, tell):
    """Stands in for the minutes of training, so that the kills fall on the promotion that follows it."""
    active = versions.active_folder(workspace, task)
    card = read_card(shutil.copytree(active, draft, ignore=shutil.ignore_patterns("*.md")))
    cutoffs = replace(card.cutoffs, specific_above=card.cutoffs.specific_above + 1e-3)
    version = write_card(replace(card, cutoffs=cutoffs), draft).version
    return RunReport(Outcome.PROMOTED, "", version=version, judged_against=card.version)


def _work(folder, seed, pipe):
    torch.set_num_threads(1)
    choose = random.Random(seed)
    with Desk(folder / "workspace") as desk, mock.patch.object(retraining.worker, "train_in_worker", _instant_training):
        for step in itertools.count():
            pipe.send((kind := choose.choice(["import", "label", "label", "promotion"]), None))
            if kind == "import":
                name = f"{seed}.{step}"
                scan = write_series(
                    folder / name, noise(seed=[seed, step]), PatientID=f"P{name}", StudyInstanceUID=name
                )
                import_paths(desk, [scan], None)
            elif kind == "label":
                desk.reader, patient = f"reader {seed}.{step}", choose.randint(1, _PATIENTS)
                reviewing.label(desk, patient, patient, Verdict.POSITIVE)
                pipe.send(("labelled", (patient, desk.reader)))
            else:
                retraining.retrain(desk, "brain", from_scratch=False, tell=lambda step: None)
                retraining.rescore(desk, "brain")


def _check(folder, acknowledged):
    with Desk(folder / "workspace") as desk:
        assert desk.database.value("PRAGMA integrity_check") == "ok"
        assert active_card(desk.folder, "brain").task == "brain"
        stored = {(k, label.reader) for k in range(1, _PATIENTS + 1) for label in desk.chart(k).findings[0].labels}
        assert acknowledged <= stored
        rows = desk.worklist()
        assert len(rows) == desk.database.value("SELECT COUNT(*) FROM studies")
        for row in rows[:_PATIENTS] + rows[_PATIENTS:][-2:]:
            chart = desk.chart(row.patient_id)
            assert summarise(chart, study := chart.study(row.study_id)) == row
            assert row.task == "brain" or open_series(desk, study.series[0]).voxels.shape == noise().shape


def survive_kills(folder, kills):
    """Counts the kills by what they interrupted, and under "labelled", the acknowledged labels."""
    with Desk(folder / "workspace") as desk:
        import_table(desk, strict_brain_table(folder / "synthetic.csv", 0, _PATIENTS), "brain")
    context, moments, counts, acknowledged = (
        multiprocessing.get_context("forkserver"),
        random.Random(0),
        Counter(),
        set(),
    )
    context.set_forkserver_preload(["greyzone.usecases.cohort_import", "greyzone.tasks.brain.call_networks"])
    for seed in range(kills):
        heard, said = context.Pipe(duplex=False)
        (process := context.Process(target=_work, args=(folder, seed, said))).start()
        messages = [heard.recv()]
        time.sleep(moments.uniform(0, 0.25))
        assert process.is_alive()
        process.kill()
        process.join()
        while heard.poll():
            messages.append(heard.recv())
        acknowledged |= {label for _, label in messages if label}
        counts[next(kind for kind, label in reversed(messages) if not label)] += 1
        _check(folder, acknowledged)
    return counts | Counter(labelled=len(acknowledged))
