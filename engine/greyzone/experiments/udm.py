"""The Unsure Data Model against other heads on the same network (Wu et al., ICCV 2019)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from greyzone.cohorts.folds import patient_folds
from greyzone.domain.calls import Strategy
from greyzone.experiments import figures, trivial
from greyzone.experiments.cohort import Cohort, Split, fingerprint, rotating_splits
from greyzone.experiments.design import Answers, Comparison, Measure, Settings, Trial
from greyzone.experiments.networks import Bench, PaperBackbone, bench_for, recipe_for
from greyzone.experiments.selection import trained
from greyzone.imaging.geometry import Array
from greyzone.learning import baselines
from greyzone.learning.backbones import DenseNet3d
from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.learning.scoring import Criterion
from greyzone.learning.udm import UdmThresholds
from greyzone.tasks.brain.call_networks import VolumeNetwork
from greyzone.training.bundled import brain_call

_DENSENET = PaperBackbone("The paper's 3D DenseNet", DenseNet3d, side=48, batch_size=4)
_HEADS: dict[str, Callable[[], Criterion]] = {
    "CE": baselines.CrossEntropy,
    "MSE": baselines.SquaredError,
    "Poisson": baselines.Poisson,
    "NSB": baselines.StickBreaking,
    "Binary": baselines.SureOnly,
    "UDM": UdmThresholds,
    "UDM+CS": partial(UdmThresholds, cost_sensitive=True),
    **{f"UDM+CS+{own}": partial(UdmThresholds, cost_sensitive=True, strategy=own) for own in Strategy},
}
# Where the paper's F1 disagrees with its own recalls and precisions, this is the value that they give.
_PUBLISHED = {
    # c-a, c-c and F1 on LIDC-IDRI, then on ADNI
    "Poisson": (66.72, 60.35, 63.39, 26.88, 36.30, 38.17),
    "NSB": (69.77, 67.39, 66.34, 30.05, 30.88, 36.70),
    "MSE": (60.36, 55.58, 55.45, 32.50, 36.25, 37.59),
    "CE": (65.55, 67.25, 65.60, 32.62, 28.96, 38.33),
    "UDM": (69.34, 66.58, 66.21, 37.55, 36.39, 39.63),
    "UDM+CS": (71.47, 67.87, 67.25, 38.38, 39.68, 40.91),
}
_SURE = "Accuracy on sure cases"
_PAPER = {
    name: {
        ("", method): dict(zip(("c-a", "c-c", "F1"), row[first:], strict=False)) for method, row in _PUBLISHED.items()
    }
    for name, first in (("lidc", 0), ("oasis1", 3))
}
_PAPER["lidc"] |= {
    ("", "UDM+CS+c-a"): {"c-a": 73.61, "F1": 68.13, _SURE: 88.92},
    ("", "UDM+CS+c-c"): {"c-c": 68.72},
    ("", "Binary"): {_SURE: 88.54},
}
_PAPER["oasis1"] |= {
    ("", "UDM+CS+c-a"): {"c-a": 49.41, _SURE: 84.95},
    ("", "UDM+CS+c-c"): {"c-c": 42.03},
    ("", "Binary"): {_SURE: 79.13},
}


def on_public_data(data: Path, settings: Settings) -> list[Comparison]:
    comparisons = on_cohort(Cohort.of_lidc(data, settings), settings)
    if settings.paper_backbone:
        return comparisons
    cases = brain_call.cases_of(data)
    bench = Bench(cases, np.arange(len(cases)), VolumeNetwork, recipe_for(cases, settings), "Greyzone's linear network")
    folds = patient_folds(bench.patients, cases.labels.numpy())
    title = "OASIS-1 volumes at 60 and over (the paper used ADNI images)"
    return [*comparisons, _comparison("oasis1", title, bench, folds, settings)]


def on_cohort(cohort: Cohort, settings: Settings) -> list[Comparison]:
    cohort, bench = bench_for(cohort, settings, _DENSENET)
    return [_comparison(cohort.name, cohort.title, bench, cohort.folds, settings)]


def _comparison(name: str, title: str, bench: Bench, folds: Array, settings: Settings) -> Comparison:
    heads = ["UDM"] if settings.quick and settings.paper_backbone else _HEADS
    runs = {trivial.NAME: partial(trivial.baselines, bench, UdmThresholds)}
    runs |= {head: partial(_trial, bench, head) for head in heads}
    trials = [
        Trial(f"{name}, {split.name}", seed, partial(run, split))
        for name, run in runs.items()
        for split in rotating_splits(folds, settings)
        for seed in range(settings.seeds)
    ]
    measures: dict[str, Measure] = {own: partial(figures.f_measure, own.lower()) for own in ("c-a", "c-c", "F1")}
    protocol = (
        f"{len(folds):,} cases, five-fold by patient. Three folds train, one chooses the epoch and the offsets, and "
        f"one is tested. {bench.network}, for {bench.recipe.epochs} epochs."
    )
    return Comparison(
        name,
        title,
        protocol,
        bench.cases.labels.numpy(),
        bench.patients,
        fingerprint(bench.cases, folds),
        trials,
        measures | {"AUC": figures.auc, _SURE: _sure_accuracy},
        "UDM",
        _PAPER.get(name, {}),
    )


def _trial(bench: Bench, head: str, split: Split) -> dict[str, Answers]:
    answer = trained(bench, _HEADS[head](), split)
    tested = answer(split.test)
    if head != "UDM":
        return {head: tested}
    cutoffs = fit_cutoffs(answer(split.validation).scores, bench.cases.labels.numpy()[split.validation])
    return {head: tested} | {
        f"UDM, {own} offsets": replace(tested, calls=np.array([cutoffs.call(score, own) for score in tested.scores]))
        for own in Strategy
    }


def _sure_accuracy(labels: Array, calls: Array, scores: Array) -> float:
    sure = labels != 0
    return figures.accuracy(labels[sure], np.sign(scores[sure]), scores[sure])
