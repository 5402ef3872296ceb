"""Multi-term distillation over a baseline and two follow-ups, and its regularisers for missing visits (Wei et al.)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from greyzone.cohorts.folds import patient_folds
from greyzone.domain.errors import Refusal
from greyzone.experiments import figures, lesions, synthetic_nodules, trivial
from greyzone.experiments.branches import Branch, Distillation
from greyzone.experiments.cohort import Cohort, Split, fingerprint, labelled, rotating_splits
from greyzone.experiments.design import Answers, Comparison, Measure, Settings, Trial
from greyzone.experiments.lesions import VISITS, Scans
from greyzone.experiments.selection import BestState
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics
from greyzone.learning.inference import inferring
from greyzone.training.fitting import Cases, Recipe, descend

_UNGUIDED, _UNPAIRED = "Three branches, unguided", "Three branches and unpaired scans"
_FEWEST_COMPLETE = 10
# The paper's tables are lost; its text gives this much.
_PAPER = {("", f"{_UNPAIRED}, L2"): {"MF1": 93.2}, ("", f"{_UNPAIRED}, no regulariser"): {"MF1": 86.2}}


def on_public_data(data: Path, settings: Settings) -> list[Comparison]:
    generated = synthetic_nodules.generate(settings.scaled(667, 40), settings.scaled(1333, 40))
    title = "Synthetic nodules in the paper's seven classes (the paper used NLST)"
    return [
        _comparison("oasis2", "OASIS-2 coronal slices", lesions.of_oasis2(data), settings),
        replace(_comparison("synthetic", title, generated, settings, folds_tested=1), paper=_PAPER),
    ]


def on_cohort(cohort: Cohort, settings: Settings) -> list[Comparison]:
    return [_comparison(cohort.name, cohort.title, lesions.of_cohort(cohort), settings)]


def _comparison(name: str, title: str, scans: Scans, settings: Settings, folds_tested: int = 5) -> Comparison:
    complete = scans.visits.min(axis=1) >= 0
    if complete.sum() < _FEWEST_COMPLETE:
        raise Refusal(
            f"Distillation needs {_FEWEST_COMPLETE} lesions with three labelled visits, not {complete.sum()}."
        )
    latest = np.array([row[row >= 0][-1] for row in scans.visits])
    folds = patient_folds(scans.patients[latest], scans.labels[latest] + scans.classes * complete)
    splits = list(rotating_splits(folds, settings))[:folds_tested]
    recipe = Recipe(settings.scaled(100 if settings.paper_backbone else 12), batch_size=32)
    trials = [Trial(f"{trivial.NAME}, {split.name}", 0, partial(_majority, scans, split)) for split in splits]
    trials += [
        Trial(split.name, seed, _Run(scans, split, recipe, settings.paper_backbone).answers)
        for split in splits
        for seed in range(settings.seeds)
    ]
    protocol = (
        f"{len(complete):,} lesions, {complete.sum()} of them with three visits, in five folds by patient. Three folds "
        f"train and one chooses the epoch; {len(splits)} of the five are tested, on their follow-up scans. "
        f"{'The paper’s' if settings.paper_backbone else 'A small'} ResNet, for {recipe.epochs} epochs a phase. Each "
        "student starts from the branch before it."
    )
    measures: dict[str, Measure] = {
        "MF1": partial(_mean_f1, scans.classes, False),
        "MF1, by class share": partial(_mean_f1, scans.classes, True),
        "Accuracy": figures.accuracy,
    }
    known = fingerprint(labelled({"patches": scans.patches}, scans.labels), scans.visits, folds)
    return Comparison(name, title, protocol, scans.labels, scans.patients, known, trials, measures, _UNGUIDED)


def _majority(scans: Scans, split: Split) -> dict[str, Answers]:
    training, tested = scans.visits[split.training], scans.visits[split.test, 1:]
    return {trivial.MAJORITY: trivial.majority(scans.labels[training[training >= 0]], tested[tested >= 0])}


@dataclass(frozen=True)
class _Run:
    scans: Scans
    split: Split
    """Of lesions."""
    recipe: Recipe
    paper_backbone: bool

    def answers(self) -> dict[str, Answers]:
        teacher = self._train(Distillation(Branch(self.scans.classes, self.paper_backbone)), 0, epochs=2)
        chain, unguided = [teacher], [teacher]
        with_unpaired: dict[str, list[Branch]] = {name: [teacher] for name in ("no regulariser", "L1", "L2")}
        for visit in range(1, VISITS):
            unguided.append(self._train(Distillation(copy.deepcopy(unguided[-1])), visit))
            student, guides = copy.deepcopy(chain[-1]), chain[::-1]
            learned = {"L1": student.regulariser("l1"), "L2": student.regulariser("l2")}
            chain.append(self._train(Distillation(student, guides, learning=list(learned.values())), visit))
            for name, branches in with_unpaired.items():
                objective = Distillation(copy.deepcopy(student), guides, frozen=learned.get(name))
                branches.append(self._train(objective, visit, unpaired=True))
        models = {"One branch": chain[:1], "Two branches": chain[:2], _UNGUIDED: unguided, "Three branches": chain}
        models |= {f"{_UNPAIRED}, {name}": branches for name, branches in with_unpaired.items()}
        return {name: self._tested(branches) for name, branches in models.items()}

    def _train(self, objective: Distillation, visit: int, *, unpaired: bool = False, epochs: int = 1) -> Branch:
        """`epochs` multiplies the recipe's."""
        validation = self.scans.visits[self.split.validation]
        validation, student = validation[validation >= 0], objective.student
        labels = torch.from_numpy(self.scans.labels[validation] + 1)
        best = BestState(student, lambda: float(functional.cross_entropy(self._logits(student, validation), labels)))
        recipe = replace(self.recipe, epochs=epochs * self.recipe.epochs)
        # A student starts trained, so it takes smaller steps.
        recipe = replace(recipe, learning_rate=recipe.learning_rate / 3) if visit else recipe
        descend(objective, self._cases(visit, unpaired), recipe, best)
        best.restore()
        return student

    def _cases(self, visit: int, unpaired: bool) -> Cases:
        """Lesions with every visit up to this one, and with `unpaired`, the latest scan of each of the others."""
        rows = self.scans.visits[self.split.training]
        paired = rows[:, : visit + 1].min(axis=1) >= 0
        chosen = np.array(
            [
                row[visit::-1] if own else [row[row >= 0][-1]] * (visit + 1)
                for row, own in zip(rows, paired, strict=True)
            ]
        )
        cases = labelled(
            {"patches": self.scans.patches[chosen], "paired": torch.from_numpy(paired)}, self.scans.labels[chosen[:, 0]]
        )
        return cases if unpaired else cases[paired]

    def _logits(self, branch: Branch, chosen: Array) -> Tensor:
        with inferring(branch) as device:
            return torch.cat([branch(part.to(device)).logits for part in self.scans.patches[chosen].split(128)]).cpu()

    def _tested(self, branches: Sequence[Branch]) -> Answers:
        """Each follow-up scan is called by its visit's branch, or else by the last one."""
        parts = []
        for visit in range(1, VISITS):
            chosen = self.scans.visits[self.split.test, visit]
            if len(chosen := chosen[chosen >= 0]):
                scores, places = self._logits(branches[min(visit, len(branches) - 1)], chosen).max(1)
                parts.append(Answers(chosen, places.numpy() - 1, scores.numpy()))
        return Answers.joined(parts)


def _mean_f1(classes: int, by_share: bool, labels: Array, calls: Array, scores: Array) -> float:
    counts = metrics.confusion(labels, calls, classes=classes)
    weights = counts.sum(axis=1) if by_share else counts.any(axis=1)
    recall, precision = (own(counts) @ weights / max(1, weights.sum()) for own in (metrics.recalls, metrics.precisions))
    return metrics.harmonic_mean(recall, precision)
