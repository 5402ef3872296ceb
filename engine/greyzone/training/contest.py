"""Scores each candidate out of fold, picks the winner, puts it to the gate, and refits it on every label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from greyzone.domain.calls import Call, Cutoffs, Strategy
from greyzone.domain.runs import Change, Comparison, Outcome, RunReport
from greyzone.imaging.geometry import Array
from greyzone.learning.inference import encoded, scores_of
from greyzone.training import gate
from greyzone.training.candidates import Fitted, Material, likeness_to_positives
from greyzone.training.gate import Held
from greyzone.training.plan import Plan
from greyzone.workspace.catalogue import FOLDS

Fit = Callable[[Material], Fitted]


@dataclass(frozen=True)
class Incumbent:
    """The base and the active model's answers, by finding id, where they can give one."""

    base_scores: Mapping[int, float]
    active: Mapping[int, tuple[float, Cutoffs]]


@dataclass(frozen=True)
class Result:
    report: RunReport
    final: Fitted
    by_fold: dict[int, Fitted]
    held: Held
    labels: Array
    """Of the cases in `held`."""


def held_out(by_fold: Mapping[int, Fitted], material: Material) -> Held:
    scores, folds = np.empty(len(material.cases)), np.array([case.fold for case in material.cases])
    for fold in np.unique(folds).tolist():
        scores[folds == fold] = scores_of(by_fold[fold].network, material.in_fold(fold).inputs)
    return Held.of(scores, [by_fold[fold].cutoffs for fold in folds.tolist()])


def run_contest(material: Material, candidates: Mapping[str, Fit], incumbent: Incumbent) -> Result:
    labelled = material.where(lambda case: case.label is not None)
    judging = np.array([case.judges and case.finding_id in incumbent.active for case in labelled.cases], bool)
    judges, labels = (
        [case for case, counts in zip(labelled.cases, judging, strict=True) if counts],
        labelled.labels[judging],
    )
    still_needed = Plan.of(judges).still_needed
    base_scores = np.array([incumbent.base_scores[case.finding_id] for case in judges])
    weights = np.ones(len(judges))
    if not still_needed:
        weights = gate.representative_weights(base_scores, np.array(list(incumbent.base_scores.values())))

    by_fold = {
        name: {fold: fit(material.training_without(fold)) for fold in range(FOLDS)} for name, fit in candidates.items()
    }
    held = {name: held_out(fitted, labelled) for name, fitted in by_fold.items()}
    old = Held.of(
        np.array([incumbent.active[c.finding_id][0] for c in judges]),
        [incumbent.active[c.finding_id][1] for c in judges],
    )
    if still_needed:
        winner = min(held, key=lambda name: held[name].log_losses(labelled.labels).mean())
        outcome, reason = Outcome.UNDECIDED, f"There are too few held-out labels to judge it. {still_needed}"
    else:
        patients = np.array([case.patient_id for case in judges])
        objections = {
            name: gate.objection(labels, patients, weights, base_scores, old, own[judging])
            for name, own in held.items()
        }
        winner = min(held, key=lambda name: (bool(objections[name]), weights @ held[name][judging].log_losses(labels)))
        outcome = Outcome.REJECTED if objections[winner] else Outcome.PROMOTED
        reason = objections[winner] or "It was better on held-out patients."

    new, outcomes = held[winner][judging], np.array([case.outcome for case in judges], bool)
    groups = {"All held-out labels": np.ones_like(outcomes), "Outcomes only": outcomes}
    changes = [
        Change(case.patient_id, case.finding_id, Call(label).word, Call(before).word, Call(after).word)
        for case, label, before, after in zip(
            judges, labels, old.calls[Strategy.SENSITIVE], new.calls[Strategy.SENSITIVE], strict=True
        )
        if before != after
    ]
    report = RunReport(
        outcome,
        reason,
        winner,
        tuple(_compared(name, labels[kept], old[kept], new[kept]) for name, kept in groups.items() if kept.any()),
        tuple(changes),
    )
    final = candidates[winner](training := material.training_without(None))
    if Plan.of(training.cases).uses_unlabelled:
        report = replace(report, likely_positives=_likely_positives(final, training))
    shown = judging if judging.any() else np.ones_like(judging)
    return Result(report, final, by_fold[winner], held[winner][shown], labelled.labels[shown])


def _compared(name: str, labels: Array, old: Held, new: Held) -> Comparison:
    return Comparison(
        name,
        len(labels),
        (float(old.log_losses(labels).mean()), float(new.log_losses(labels).mean())),
        (old.sensitive_f(labels), new.sensitive_f(labels)),
        (old.missed(labels), new.missed(labels)),
    )


def _likely_positives(model: Fitted, material: Material) -> tuple[int, ...]:
    """Unlabelled findings, by PAN's rank and the model's together."""
    features = encoded(model.network, material.inputs)
    likeness = likeness_to_positives(material, features).cpu().numpy()
    scores = scores_of(model.network, {"features": features})[~material.labelled]
    # PAN's output saturates, so ties must share a rank rather than take the order of import.
    ranks = sum(np.searchsorted(np.sort(own), own) for own in (likeness, scores))
    unlabelled = [case.finding_id for case in material.cases if case.label is None]
    return tuple(unlabelled[index] for index in np.argsort(-ranks))
