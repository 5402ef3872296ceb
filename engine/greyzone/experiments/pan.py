"""PAN against other ways to learn from positive and unlabelled cases (Yu and Li, 2023)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from greyzone.domain.errors import Refusal
from greyzone.experiments import figures, trivial
from greyzone.experiments.cohort import Cohort, Split, fingerprint, labelled, rotating_splits
from greyzone.experiments.design import Answers, Comparison, Settings, Trial
from greyzone.experiments.networks import shifted
from greyzone.experiments.pictures import read_pictures
from greyzone.experiments.selection import BestState
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics
from greyzone.learning.pan import Pan
from greyzone.learning.pu_baselines import AdaptedGan, BinaryRisk, PuRisk, Risk, minimise
from greyzone.learning.scoring import Standardise
from greyzone.models.device import best_device

RATIOS = (0.5, 0.6, 0.7, 0.8, 0.9)
"""The share of the training positives that are left unlabelled."""
_AS_NEGATIVE, _SUPERVISED = "Unlabelled as negative", "Full supervision"
_GAMES = {"KL-PAN": Pan("kl"), "JS-PAN": Pan("js"), "A-GAN": AdaptedGan()}
_RISKS: dict[str, Callable[[float], Risk]] = {
    "uPU": partial(PuRisk, non_negative=False),
    "nnPU": PuRisk,
    "nnPUSB": partial(PuRisk, logistic=True),
    _AS_NEGATIVE: BinaryRisk,
    _SUPERVISED: BinaryRisk,
}
_PAPER: dict[str, dict[str, tuple[float, ...]]] = {
    # Accuracy, then F1. The paper does not say at which ratio.
    "mnist-10k": {
        "nnPU": (95.35, 95.40),
        "uPU": (95.55, 95.60),
        "nnPUSB": (96.51, 95.55),
        "KL-PAN": (96.35, 96.49),
        "JS-PAN": (96.68, 96.61),
    },
    "retinamnist": {"KL-PAN": (77.75,), "JS-PAN": (79.25,)},
}
_BATCH, _CHECKS, _LEARNING_RATE = 32, 12, 2e-3
_SHIFT_PIXELS, _FIGURE_NOISE = 2, 0.5
_LARGE_SET = 3000


@dataclass(frozen=True)
class _Problem:
    values: Tensor
    """Pictures, or rows of figures."""
    labels: Array
    """+1 or −1."""
    split: Split
    steps: int


def on_public_data(data: Path, settings: Settings) -> list[Comparison]:
    pictures = [on_pictures(path, settings) for path in sorted((data / "pu").glob("*.npz"))]
    return [*pictures, *on_cohort(Cohort.of_lidc(data, settings), settings)]


def on_cohort(cohort: Cohort, settings: Settings) -> list[Comparison]:
    cohort, cases = cohort.callable_by(cohort.task.architecture_from_scratch(with_images=False))
    split, values = next(rotating_splits(cohort.folds, settings)), cases.inputs["figures"]
    standardise = Standardise(values.shape[1])
    standardise.fit(values[split.training])
    problem = _Problem(standardise(values), np.where(cohort.labels > 0, 1, -1), split, settings.scaled(240, 4))
    how = "Positive against the rest, by a two-layer network on the task's figures, split by patient."
    return [_comparison(cohort.name, cohort.title, how, problem, cohort.patients, settings)]


def on_pictures(path: Path, settings: Settings) -> Comparison:
    pictures, classes, split = read_pictures(path)
    steps = settings.scaled(2400 if len(pictures) > _LARGE_SET else 240, 4)
    problem = _Problem(pictures, np.where(classes % 2 == 0, 1, -1), split, steps)
    how = "Even classes are positive, as in the paper. A three-layer CNN, with shifts of two pixels."
    return _comparison(path.stem, path.name, how, problem, np.arange(len(pictures)), settings)


def _comparison(name: str, title: str, how: str, problem: _Problem, patients: Array, settings: Settings) -> Comparison:
    split, labels = problem.split, problem.labels
    if min(np.sum(labels[split.training] == side) for side in (-1, 1)) < 2:
        raise Refusal(f"{title} has too few positive or negative training cases.")
    trials = [
        Trial(method, seed, partial(_trial, problem, method, ratio), f"{ratio:.0%} unlabelled")
        for ratio in RATIOS[: settings.scaled(len(RATIOS))]
        for method in (trivial.MAJORITY, *_GAMES, *_RISKS)
        for seed in range(settings.seeds)
    ]
    protocol = (
        f"{how} {len(split.training):,} cases train, {len(split.validation):,} fully labelled ones choose among "
        f"{problem.steps} steps by balanced accuracy, and {len(split.test):,} are tested. The percentage is the share "
        "of training positives left unlabelled. The PU risks are given the true prior."
    )
    measures = {"Balanced accuracy": _balanced, "Accuracy": figures.accuracy, "F1": _positive_f1, "AUC": figures.auc}
    # The first measure is plotted, and the paper gives plain accuracy.
    measures = {"Accuracy": figures.accuracy} | measures if name in _PAPER else measures
    paper = {
        ("", method): dict(zip(("Accuracy", "F1"), own, strict=False)) for method, own in _PAPER.get(name, {}).items()
    }
    known = fingerprint(labelled({"values": problem.values}, labels), split.training, split.validation)
    return Comparison(name, title, protocol, labels, patients, known, trials, measures, "nnPU", paper)


def _trial(problem: _Problem, method: str, ratio: float) -> dict[str, Answers]:
    split, labels, values = problem.split, problem.labels, problem.values.to(best_device())
    if method == trivial.MAJORITY:
        return {method: trivial.majority(labels[split.training], split.test)}
    positives = split.training[labels[split.training] > 0]
    if method != _SUPERVISED:
        positives = positives[torch.randperm(len(positives))[: max(2, round((1 - ratio) * len(positives)))].numpy()]
    others = np.setdiff1d(split.training, positives)
    pools, prior = (values[positives], values[others]), float(np.mean(labels[others] > 0))
    classifier = _network(values)

    def draw() -> tuple[Tensor, Tensor]:
        batch = torch.cat([pool[torch.randint(len(pool), (_BATCH,), device=pool.device)] for pool in pools])
        batch = shifted(batch, _SHIFT_PIXELS) if batch.ndim > 2 else batch + _FIGURE_NOISE * torch.randn_like(batch)
        return batch[:_BATCH], batch[_BATCH:]

    @torch.no_grad()
    def logits(chosen: Array) -> Array:
        return torch.cat([classifier(part) for part in values[chosen].split(512)])[:, 0].cpu().double().numpy()

    def answer(chosen: Array) -> Answers:
        scores, cut = logits(chosen), 0.0
        if method == "nnPUSB":
            cut = float(np.quantile(logits(split.validation), np.mean(labels[split.training] < 0)))
        return Answers(chosen, np.where(scores > cut, 1, -1), scores)

    def validation_loss() -> float:
        own = answer(split.validation)
        return -_balanced(labels[own.cases], own.calls, own.scores)

    best, every = BestState(classifier, validation_loss), max(1, problem.steps // _CHECKS)

    def on_step(step: int) -> None:
        if step % every == 0:
            best()

    if method in _GAMES:
        fit = partial(_GAMES[method].fit, _network(values))
    else:
        # Training on labels as they stand weighs the two batches by their numbers.
        share = len(positives) / len(split.training) if method in (_AS_NEGATIVE, _SUPERVISED) else prior
        fit = partial(minimise, _RISKS[method](share))
    fit(classifier, draw, steps=problem.steps, learning_rate=_LEARNING_RATE, on_step=on_step)
    best.restore()
    return {method: answer(split.test)}


def _network(values: Tensor) -> nn.Module:
    """Without batch norm, the sigmoid losses saturate in the first steps and call every case alike."""
    layers, width = list[nn.Module](), values.shape[1]
    if values.ndim > 2:
        for before, after in ((width, 16), (16, 32), (32, 32)):
            layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.LeakyReLU(0.2)]
        layers, width = [*layers, nn.Flatten()], 32 * math.ceil(values.shape[-1] / 8) ** 2
    head = (nn.Linear(width, 64), nn.BatchNorm1d(64), nn.LeakyReLU(0.2), nn.Linear(64, 1))
    return nn.Sequential(*layers, *head).to(values.device)


def _balanced(labels: Array, calls: Array, scores: Array) -> float:
    return float(metrics.recalls(metrics.confusion(labels, calls))[::2].mean())


def _positive_f1(labels: Array, calls: Array, scores: Array) -> float:
    counts = metrics.confusion(labels, calls)
    return metrics.harmonic_mean(metrics.recalls(counts)[-1], metrics.precisions(counts)[-1])
