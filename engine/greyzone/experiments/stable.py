"""Stable against plain learning, leaving one site out (Yang and Zhong, 2024)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from greyzone.cohorts.cells import read_rows
from greyzone.domain.errors import Refusal
from greyzone.experiments import figures
from greyzone.experiments.cohort import Cohort, Split, fingerprint, labelled, site_splits
from greyzone.experiments.design import Answers, Comparison, Measure, Settings, Trial
from greyzone.experiments.networks import Bench, PaperBackbone, TableNetwork, bench_for
from greyzone.experiments.selection import trained
from greyzone.imaging.geometry import Array
from greyzone.learning.backbones import FiveStageCnn
from greyzone.learning.baselines import SureOnly
from greyzone.learning.scoring import Criterion
from greyzone.learning.udm import UdmThresholds
from greyzone.training.fitting import Recipe

_FIVE_STAGES = PaperBackbone("The paper's five-stage 3D CNN", FiveStageCnn, side=64, batch_size=128)
_FCP_ACCURACY = {
    # Plain, then stable
    "Beijing_Zang": (75.76, 78.11),
    "Cambridge_Buckner": (73.91, 75.59),
    "ICBM": (72.48, 75.97),
    figures.MEAN: (74.05, 76.56),
}
_METHODS = ("Plain", "Stable")
_NOT_ANATOMY = ("sub_id", "age", "sex", "site", "avg_en", "lhsurfaceholes", "rhsurfaceholes", "surfaceholes")
_BINARY: dict[str, Measure] = {"Accuracy": figures.accuracy, "AUC": figures.auc}
_SHORTCUT_AGREEMENT, _SHORTCUT_NOISE = 0.9, 0.5
_HEAD_SIZE = (
    "etiv",
    "brainsegvol",
    "cortexvol",
    "cerebralwhitemattervol",
    "subcortgrayvol",
    "totalgrayvol",
    "maskvol",
    "brain_stem",
)


def on_public_data(data: Path, settings: Settings) -> list[Comparison]:
    nodules = on_cohort(Cohort.of_lidc(data, settings), settings)
    return nodules if settings.paper_backbone else [*_on_fcp(data, settings), *nodules]


def on_cohort(cohort: Cohort, settings: Settings) -> list[Comparison]:
    cohort, bench = bench_for(cohort, settings, _FIVE_STAGES)
    sites = np.array([row.site for row in cohort.rows])
    if not all(sites) or len(set(sites)) < 2:
        raise Refusal("Leaving one site out needs a site in every row, and at least two sites.")
    measures: dict[str, Measure] = {"F1": partial(figures.f_measure, "f1"), "AUC": figures.auc}
    trial = partial(_trial, bench, UdmThresholds)
    return [_comparison(cohort.name, f"{cohort.title}, by site", bench, sites, trial, measures, settings)]


def _on_fcp(data: Path, settings: Settings) -> list[Comparison]:
    table = read_rows(data / "multisite" / "fcp-freesurfer.csv", required=("sub_id", "sex", "site")).values()
    rows = [row for row in table if row["site"] in _FCP_ACCURACY]
    values = torch.tensor([[float(cell) for name, cell in row.items() if name not in _NOT_ANATOMY] for row in rows])
    cases = labelled({"figures": values}, np.array([1 if row["sex"] == "M" else -1 for row in rows]))
    recipe = Recipe(settings.scaled(40, 2), batch_size=128, learning_rate=5e-3, weight_decay=0.5)
    build, sites = partial(TableNetwork, values.shape[1]), np.array([row["site"] for row in rows])
    bench = Bench(cases, np.array([row["sub_id"] for row in rows]), build, recipe, "One hidden layer of 32 units")
    title = "Sex from FCP thickness and volumes (the paper used grey-matter maps)"
    real = _comparison("fcp", title, bench, sites, partial(_trial, bench, SureOnly), _BINARY, settings)
    paper = {
        (site, method): {"Accuracy": accuracy}
        for site, accuracies in _FCP_ACCURACY.items()
        for method, accuracy in zip(_METHODS, accuracies, strict=True)
    }
    return [replace(real, paper=paper), *_with_shortcut(rows, bench, sites, settings)]


def _with_shortcut(rows: list[dict[str, str]], bench: Bench, sites: Array, settings: Settings) -> Iterator[Comparison]:
    """Once with a label that the anatomy decides, and once where the shortcut is the more reliable of the two."""
    values = torch.tensor([[float(row[name]) for name in _HEAD_SIZE] for row in rows])
    brain_mm3, build = values[:, _HEAD_SIZE.index("brainsegvol")], partial(TableNetwork, 2 * len(_HEAD_SIZE))
    recipe = replace(bench.recipe, epochs=settings.scaled(20, 2), learning_rate=0.03)
    how = (
        f"Eight more columns are noisy marks of a made-up scanner. It scans {_SHORTCUT_AGREEMENT:.0%} of the positives "
        f"and {1 - _SHORTCUT_AGREEMENT:.0%} of the negatives in training, and a random half of everyone else."
    )
    for name, what, labels in (
        ("shortcut-size", "A brain over the median size", torch.where(brain_mm3 > brain_mm3.median(), 1, -1)),
        ("shortcut-sex", "Sex", bench.cases.labels),
    ):
        own = replace(bench, cases=labelled({"figures": values}, labels.numpy()), build=build, recipe=recipe)
        title = f"{what} from eight FCP volumes, with a synthetic scanner shortcut"
        planted = _comparison(name, title, own, sites, partial(_planted_trial, own), _BINARY, settings)
        yield replace(planted, protocol=f"{planted.protocol} {how}")


def _comparison(
    name: str,
    title: str,
    bench: Bench,
    sites: Array,
    trial: Callable[[str, Split], Mapping[str, Answers]],
    measures: Mapping[str, Measure],
    settings: Settings,
) -> Comparison:
    labels = bench.cases.labels.numpy()
    splits = list(site_splits(sites, bench.patients, labels))
    trials = [
        Trial(method, seed, partial(trial, method, split), split.name)
        for split in splits[: settings.scaled(len(splits))]
        for method in _METHODS
        for seed in range(settings.seeds)
    ]
    protocol = (
        f"{len(labels):,} cases. Each site is held out in turn, and a fifth of the other sites' patients choose the "
        f"epoch. {bench.network}, for {bench.recipe.epochs} epochs."
    )
    known = fingerprint(bench.cases, sites, bench.patients)
    return Comparison(
        name, title, protocol, labels, bench.patients, known, trials, measures, "Plain", mean_of_settings=True
    )


def _trial(bench: Bench, criterion: Callable[[], Criterion], method: str, split: Split) -> dict[str, Answers]:
    recipe = replace(bench.recipe, stable_share=1.0 if method == "Stable" else None)
    return {method: trained(replace(bench, recipe=recipe), criterion(), split)(split.test)}


def _planted_trial(bench: Bench, method: str, split: Split) -> dict[str, Answers]:
    values, labels = bench.cases.inputs["figures"], bench.cases.labels
    agreement = torch.full((len(labels),), 0.5)
    agreement[split.training] = _SHORTCUT_AGREEMENT
    scanner = labels * torch.where(torch.rand(len(labels)) < agreement, 1, -1)
    marks = scanner[:, None] + _SHORTCUT_NOISE * torch.randn(len(labels), values.shape[1])
    cases = replace(bench.cases, inputs={"figures": torch.cat([values, marks], dim=1)})
    return _trial(replace(bench, cases=cases), SureOnly, method, split)
