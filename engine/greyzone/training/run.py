"""One Retrain, from a workspace's samples to a draft model folder. It writes nothing else."""

import copy
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from greyzone.domain.calls import Call, Cutoffs
from greyzone.domain.errors import NoCall
from greyzone.domain.files import write_atomically
from greyzone.domain.runs import Outcome, RunReport, Step
from greyzone.learning.inference import encoded, scores_of
from greyzone.learning.scoring import HeadOnly, ScoreNetwork
from greyzone.models.cards import WEIGHTS_FILE, CallCard, read_card, write_card
from greyzone.models.device import best_device
from greyzone.models.weights import load_weights, save_weights
from greyzone.tasks.protocol import Task
from greyzone.training import candidates
from greyzone.training.candidates import Fitted, Material, TermWeights
from greyzone.training.cases import Case, read_cases
from greyzone.training.contest import Fit, Incumbent, Result, held_out, run_contest
from greyzone.training.evaluation import summary_of
from greyzone.training.fitting import stacked
from greyzone.training.plan import Plan
from greyzone.workspace import journal, versions
from greyzone.workspace.catalogue import FOLDS
from greyzone.workspace.database import Database

_FOLDS_FILE = "folds.json"
_READING_SHARE = 0.1


@dataclass(frozen=True)
class Job:
    """All that training needs, so that it can go on without the workspace."""

    task: Task
    base_card: CallCard
    active_version: str
    architecture: str
    from_scratch: bool
    base: Fitted
    material: Material
    incumbent: Incumbent
    base_features: Tensor
    """Of the cases that the base model can read. Encoding is most of the work, so it is done once."""


def prepare(workspace: Path, task: Task, from_scratch: bool, tell: Callable[[Step], None]) -> Job:
    active_folder = versions.active_folder(workspace, task.name)
    base_folder = versions.base_folder(workspace, task.name)
    base_card, active_card = read_card(base_folder), read_card(active_folder)
    database = Database(workspace)
    try:
        cases = read_cases(database, task.name)
        pictured = np.mean([case.has_image for case in cases if case.label is not None] or [False]) > 0.5
        architecture = task.architecture_from_scratch(bool(pictured)) if from_scratch else base_card.architecture
        read = _materials(database, task, cases, {architecture, base_card.architecture, active_card.architecture}, tell)
    finally:
        database.close()
    base, for_base = _load(task, base_folder, base_card.cutoffs), read[base_card.architecture]
    features = encoded(base.network.to(best_device()), for_base.inputs).cpu() if for_base.cases else torch.empty(0)
    for_base = Material(for_base.cases, {"features": features})
    base_scores = _by_finding(for_base, scores_of(base.network, for_base.inputs).tolist() if for_base.cases else [])
    active, for_active = _load(task, active_folder, active_card.cutoffs), for_base
    if not _same_encoder(base.network.cpu(), active.network):
        for_active = read[active_card.architecture].where(lambda case: case.finding_id in base_scores)
    return Job(
        task,
        base_card,
        active_card.version,
        architecture,
        from_scratch,
        base,
        read[architecture],
        Incumbent(base_scores, _active_answers(task, active_folder, active, for_active)),
        features,
    )


def _materials(
    database: Database, task: Task, cases: list[Case], architectures: set[str], tell: Callable[[Step], None]
) -> dict[str, Material]:
    """For each kind of network, the cases that it can read."""
    found: dict[str, list[tuple[Case, Mapping[str, np.ndarray]]]] = {name: [] for name in architectures}
    for done, case in enumerate(cases):
        if done % 50 == 0:
            tell(Step(_READING_SHARE * done / len(cases), "Reading the samples"))
        sample = journal.sample_of(database, case.outline_id)
        for name in architectures:
            with suppress(NoCall):
                found[name].append((case, task.call_inputs(sample, name)))
    return {
        name: Material([case for case, _ in own], stacked([inputs for _, inputs in own]) if own else {})
        for name, own in found.items()
    }


def _load(task: Task, folder: Path, cutoffs: Cutoffs, weights: str = WEIGHTS_FILE) -> Fitted:
    return Fitted(load_weights(task.call_network(read_card(folder).architecture), folder / weights), cutoffs)


def _same_encoder(first: ScoreNetwork, second: ScoreNetwork) -> bool:
    """A version's fold models were trained as it was, so what holds for it holds for them."""
    ours, theirs = first.state_dict(), second.state_dict()
    frozen = (name for name in ours if not name.startswith("head."))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in frozen)


def _by_finding(material: Material, values: list[float]) -> dict[int, float]:
    return {case.finding_id: value for case, value in zip(material.cases, values, strict=True)}


def _active_answers(task: Task, folder: Path, active: Fitted, material: Material) -> dict[int, tuple[float, Cutoffs]]:
    """Where the active model trained on a patient, the answer is that of its twin that did not."""
    stored = (
        json.loads((folder / _FOLDS_FILE).read_text())
        if (folder / _FOLDS_FILE).exists()
        else {"patients": {}, "cutoffs": []}
    )
    models = {
        fold: _load(task, folder, Cutoffs(**own), f"fold-{fold}.safetensors")
        for fold, own in enumerate(stored["cutoffs"])
    }
    models[FOLDS] = active
    cases = [replace(case, fold=stored["patients"].get(str(case.patient_id), FOLDS)) for case in material.cases]
    scores = held_out(models, Material(cases, material.inputs)).scores.tolist()
    return {case.finding_id: (score, models[case.fold].cutoffs) for case, score in zip(cases, scores, strict=True)}


def train(job: Job, tell: Callable[[Step], None], term_weights: TermWeights | None = None) -> Result | RunReport:
    """A bare report where there is too little to train on."""
    cases, term_weights = job.material.cases, term_weights or TermWeights()
    plan = Plan.of(cases)
    in_every_fold = [Plan.of([case for case in cases if case.fold != fold]) for fold in range(FOLDS)]
    every_class = all(min(own.labels.values()) >= 2 for own in in_every_fold)
    if (
        not plan.can_train
        or min(sum(own.labels.values()) for own in in_every_fold) < 4
        or (job.from_scratch and not every_class)
    ):
        return RunReport(
            Outcome.UNDECIDED, f"There are too few labels, or patients, to train on. {plan.still_needed}".strip()
        )

    epochs_each = (candidates.FROM_SCRATCH if job.from_scratch else candidates.FINE_TUNING).epochs
    epochs_done = 0

    def on_epoch(loss: float) -> None:
        nonlocal epochs_done
        fold, epochs_done = epochs_done // epochs_each, epochs_done + 1
        stage = f"Training without fold {fold + 1} of {FOLDS}" if fold < FOLDS else "Training on all patients"
        tell(Step(_READING_SHARE + (1 - _READING_SHARE) * epochs_done / (epochs_each * (FOLDS + 1)), stage, loss))

    if job.from_scratch:
        make = partial(job.task.call_network, job.architecture)
        scratch = partial(candidates.train_from_scratch, make, on_epoch=on_epoch, term_weights=term_weights)
        return run_contest(job.material, {"a new network": scratch}, job.incumbent)

    base, material, head_only = job.base, job.material, best_device().type == "cpu"
    if head_only:
        material = Material(cases, {"features": job.base_features})
        base = replace(base, network=HeadOnly(base.network.head))
    fits: dict[str, Fit] = {
        "fine-tuning": partial(candidates.fine_tune, base, on_epoch=on_epoch, term_weights=term_weights)
    }
    if plan.has_every_class and every_class:
        fits["new thresholds alone"] = partial(candidates.refit_thresholds, base)
    result = run_contest(material, fits, job.incumbent)

    def whole(fitted: Fitted) -> Fitted:
        network = copy.deepcopy(job.base.network)
        network.head = fitted.network.head
        return replace(fitted, network=network)

    if head_only:
        return replace(
            result, final=whole(result.final), by_fold={fold: whole(own) for fold, own in result.by_fold.items()}
        )
    return result


def write_draft(job: Job, result: Result, folder: Path) -> RunReport:
    save_weights(result.final.network, folder / WEIGHTS_FILE)
    for fold, fitted in result.by_fold.items():
        save_weights(fitted.network, folder / f"fold-{fold}.safetensors")
    twins = {
        "patients": {case.patient_id: case.fold for case in job.material.cases if case.trains},
        "cutoffs": [asdict(result.by_fold[fold].cutoffs) for fold in range(FOLDS)],
    }
    write_atomically(folder / _FOLDS_FILE, json.dumps(twins).encode())
    # Each fold's network has its own scale of scores, but their probabilities can be ranked together.
    ranked = replace(result.held, scores=result.held.probabilities @ list(Call))
    card = CallCard(
        job.task.name,
        job.architecture,
        result.final.cutoffs,
        summary_of(ranked, result.labels),
        f"{len(result.labels):,} held-out labels of one workspace",
        base=job.base_card.version,
        validated=result.report.outcome is Outcome.PROMOTED,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    report = replace(result.report, version=write_card(card, folder).version, judged_against=job.active_version)
    write_atomically(folder / versions.REPORT_FILE, report.to_json().encode())
    return report
