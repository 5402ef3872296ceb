"""Stable against plain learning, leaving one site out (Yang and Zhong, 2024)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from greyzone.cohorts.cells import read_rows
from greyzone.domain.errors import Refusal
from greyzone.experiments import figures, trivial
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
_MEASURES: dict[type[Criterion], dict[str, Measure]] = {
    UdmThresholds: {"F1": partial(figures.f_measure, "f1"), "AUC": figures.auc},
    SureOnly: {"Accuracy": figures.accuracy, "AUC": figures.auc},
}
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
    return [_comparison(cohort.name, f"{cohort.title}, by site", bench, sites, UdmThresholds, settings)]


def _on_fcp(data: Path, settings: Settings) -> list[Comparison]:
    table = read_rows(data / "multisite" / "fcp-freesurfer.csv", required=("sub_id", "sex", "site")).values()
    rows = [row for row in table if row["site"] in _FCP_ACCURACY]
    values = torch.tensor([[float(cell) for name, cell in row.items() if name not in _NOT_ANATOMY] for row in rows])
    cases = labelled({"figures": values}, np.array([1 if row["sex"] == "M" else -1 for row in rows]))
    recipe = Recipe(settings.scaled(40, 2), batch_size=128, learning_rate=5e-3, weight_decay=0.5)
    build, sites = partial(TableNetwork, values.shape[1]), np.array([row["site"] for row in rows])
    people, heads_mm3 = np.array([row["sub_id"] for row in rows]), torch.tensor([float(row["etiv"]) for row in rows])
    bench = Bench(cases, people, build, recipe, "One hidden layer of 32 units", {"Head size": heads_mm3})
    per_site = replace(
        bench,
        cases=replace(cases, inputs={"figures": _scaled_per_site(values, sites)}),
        # The baseline takes a logarithm.
        sizes={"Head size": _scaled_per_site(heads_mm3.log(), sites).exp()},
    )
    title = "Sex from FCP thickness and volumes (the paper used grey-matter maps), scaled"
    as_published = _comparison("fcp-per-site", f"{title} per site", per_site, sites, SureOnly, settings)
    paper = {
        (site, method): {"Accuracy": accuracy}
        for site, accuracies in _FCP_ACCURACY.items()
        for method, accuracy in zip(_METHODS, accuracies, strict=True)
    }
    isolated = _comparison("fcp", f"{title} by the training sites", bench, sites, SureOnly, settings)
    return [replace(as_published, paper=paper), isolated, *_with_shortcut(rows, bench, sites, settings)]


def _scaled_per_site(values: Tensor, sites: Array) -> Tensor:
    """As in the paper. It reads the held-out site's statistics, though not its labels."""
    scaled = torch.empty_like(values)
    for site in np.unique(sites):
        own = values[sites == site]
        scaled[sites == site] = (own - own.mean(0)) / (own.std(0) + 1e-6)
    return scaled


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
        planted = _comparison(name, title, own, sites, SureOnly, settings, _with_scanner)
        yield replace(planted, protocol=f"{planted.protocol} {how}")


def _comparison(
    name: str,
    title: str,
    bench: Bench,
    sites: Array,
    criterion: type[Criterion],
    settings: Settings,
    planted: Callable[[Bench, Split], Bench] = lambda bench, split: bench,
) -> Comparison:
    def answers(method: str, split: Split) -> dict[str, Answers]:
        if method == trivial.NAME:
            return trivial.baselines(bench, criterion, split)
        recipe = replace(bench.recipe, stable_share=1.0 if method == "Stable" else None)
        return {method: trained(replace(planted(bench, split), recipe=recipe), criterion(), split)(split.test)}

    labels = bench.cases.labels.numpy()
    splits = list(site_splits(sites, bench.patients, labels))
    trials = [
        Trial(method, seed, partial(answers, method, split), split.name)
        for split in splits[: settings.scaled(len(splits))]
        for method in (trivial.NAME, *_METHODS)
        for seed in range(settings.seeds)
    ]
    protocol = (
        f"{len(labels):,} cases. Each site is held out in turn, and a fifth of the other sites' patients choose the "
        f"epoch. {bench.network}, for {bench.recipe.epochs} epochs."
    )
    known, measures = fingerprint(bench.cases, sites, bench.patients), _MEASURES[criterion]
    return Comparison(
        name, title, protocol, labels, bench.patients, known, trials, measures, "Plain", mean_of_settings=True
    )


def _with_scanner(bench: Bench, split: Split) -> Bench:
    values, labels = bench.cases.inputs["figures"], bench.cases.labels
    agreement = torch.full((len(labels),), 0.5)
    agreement[split.training] = _SHORTCUT_AGREEMENT
    scanner = labels * torch.where(torch.rand(len(labels)) < agreement, 1, -1)
    marks = scanner[:, None] + _SHORTCUT_NOISE * torch.randn(len(labels), values.shape[1])
    return replace(bench, cases=replace(bench.cases, inputs={"figures": torch.cat([values, marks], dim=1)}))
