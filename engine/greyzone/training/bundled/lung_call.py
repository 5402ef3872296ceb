"""Trains the bundled lung call on LIDC-IDRI, and measures it five-fold by patient."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from greyzone.domain.calls import Cutoffs
from greyzone.imaging.geometry import Array
from greyzone.learning.backbones import ImageNetResNet
from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.learning.inference import scores_of
from greyzone.learning.scoring import ScoreNetwork
from greyzone.models.cards import WEIGHTS_FILE, CallCard, bundled_folder, write_card
from greyzone.models.weights import load_weights, save_weights
from greyzone.tasks.lung import outliner
from greyzone.tasks.lung.call_network import RATED_ATTRIBUTES, NoduleNetwork
from greyzone.tasks.lung.features import call_inputs
from greyzone.tasks.sample import Sample
from greyzone.training.bundled import lidc, lung_trials
from greyzone.training.bundled.publishing import percent, strategy_table, write_model_card
from greyzone.training.evaluation import cross_validated, held_out_cutoffs
from greyzone.training.fitting import Cases, Recipe, fit_udm, out_of_fold_scores, stacked

ARCHITECTURE = "resnet"
RECIPE = Recipe(epochs=22, learning_rate=2e-3, weight_decay=0.5, extra_weights=(3.0, *[0.5] * len(RATED_ATTRIBUTES)))
MISS_RATE = 0.01
_MOST_READERS = 4
_PUBLISHED_ENCODER = ("timm/resnet18.a1_in1k", "model.safetensors")
_ABOUT = """
A plain Unsure Data Model: a ResNet on three slices, and 52 shape and density figures, feed a committee of eight small
networks. It also learns the readers' mean rating and their ratings of seven attributes, and nodules count by the
square root of their number of readers. It sees only the outlined slices, up to 5 mm from the outline.
"""
_DATA = """
Nodules of LIDC-IDRI with the readers' 50% consensus masks. The label is the mean malignancy rating: under 2.5 is
negative, over 3.5 positive, and the rest unsure. The ResNet starts from the first three groups of
`timm/resnet18.a1_in1k` (Wightman et al., Apache-2.0), which was trained on ImageNet-1k.
"""
_METHOD = """
Five-fold by patient, given the reference masks. Each fold is called with cut-offs that were fitted on the other
folds' out-of-fold scores. The shipped weights are trained on all folds, with cut-offs from all out-of-fold scores.
It is one of 18 recipes. The other 17 were compared by cross-validated log-loss on the `train` and `val` patients,
as were two rules for the specific cut-off. Those patients are also in these folds, so the figures may be slightly
optimistic.
"""
_LIMITS = """
- It learned radiologists' opinions, not pathology. Its output is not a probability of cancer.
- It sees one scan, so it knows nothing of growth, age or smoking.
- Negative is a cautious call: most nodules that the readers rated benign are called unsure.
- The figures are for scans from before 2011 with slices of 0.5 to 5 mm.
"""


def cases_of(nodules: list[lidc.Nodule], architecture: str = ARCHITECTURE) -> Cases:
    def column(name: str) -> torch.Tensor:
        return torch.tensor([float(nodule.row.extra[name]) for nodule in nodules])

    ratings = torch.stack([column(f"{name}_mean") for name in ("rating", *RATED_ATTRIBUTES)], dim=1)
    return Cases(
        stacked([call_inputs(nodule.sample, architecture) for nodule in nodules]),
        torch.tensor([nodule.row.label for nodule in nodules]),
        column("readers").clamp(max=_MOST_READERS).sqrt(),
        (ratings - ratings.mean(0)) / ratings.std(0),
    )


def fit(cases: Cases) -> ScoreNetwork:
    from huggingface_hub import hf_hub_download

    torch.manual_seed(0)
    network = NoduleNetwork(ARCHITECTURE)
    backbone = next(part for part in network.modules() if isinstance(part, ImageNetResNet))
    backbone.load_published(load_file(hf_hub_download(*_PUBLISHED_ENCODER)))
    fit_udm(network, cases, RECIPE)
    return network


def train(data: Path, folder: Path) -> None:
    save_weights(fit(cases_of(lidc.read_nodules(data))), folder / WEIGHTS_FILE)


def publish(data: Path, folder: Path) -> None:
    nodules = lidc.read_nodules(data)
    cases, folds = cases_of(nodules), np.array([int(nodule.row.extra["fold"]) for nodule in nodules])
    networks: list[ScoreNetwork] = []

    def fit_and_keep(training: Cases) -> ScoreNetwork:
        networks.append(fit(training))
        return networks[-1]

    scores, labels = out_of_fold_scores(fit_and_keep, cases, folds), cases.labels.numpy()
    held_out = held_out_cutoffs(scores, labels, folds, miss_rate=MISS_RATE)
    measured = cross_validated(scores, labels, held_out)
    cutoffs = fit_cutoffs(scores, labels, miss_rate=MISS_RATE)
    card = write_card(CallCard("lung", ARCHITECTURE, cutoffs, measured, f"{len(cases):,} LIDC-IDRI nodules"), folder)
    size = 2 * cases.inputs["figures"][:, 1].numpy().astype(float)
    by_size = cross_validated(size, labels, held_out_cutoffs(size, labels, folds, miss_rate=MISS_RATE))
    summary = (
        f"On {card.measured_on} of {len({nodule.row.patient for nodule in nodules})} patients, AUC for benign against "
        f"malignant is {measured['auc']:.3f} (size alone: {by_size['auc']:.3f}), and the calibration error is "
        f"{measured['calibration_error']:.3f}. F1 at the plain thresholds is {percent([measured['f1_at_thresholds']])}."
    )
    results = strategy_table({"This model": measured, "Largest cross-section alone": by_size})
    sections = {
        "What it is": _ABOUT,
        "Data, credit and terms": _DATA + "\n" + lidc.CREDIT,
        "Measured": f"{_METHOD}\n{summary}\n\n{results}",
        "From one click": _from_clicks(data, nodules, [networks[fold] for fold in folds], scores, held_out),
        "Limits": _LIMITS,
    }
    write_model_card(folder, f"Lung call, version {card.version}", sections)


def _from_clicks(
    data: Path, nodules: list[lidc.Nodule], networks: list[ScoreNetwork], scores: Array, cutoffs: list[Cutoffs]
) -> str:
    """Each nodule comes with the network, score and cut-offs that left out its fold."""
    tested = np.flatnonzero([nodule.row.split == "test" for nodule in nodules])
    outlining = load_weights(outliner.build_network(), bundled_folder("lung", "outline") / WEIGHTS_FILE)
    trials = lung_trials.crop_trials([nodules[k] for k in tested], lidc.read_chests(data), outlining, drag=False)
    inputs = (stacked([call_inputs(Sample.cut(volume, trial.outline), ARCHITECTURE)]) for volume, trial in trials)
    clicked = np.concatenate([scores_of(networks[k], own) for k, own in zip(tested, inputs, strict=True)])
    labels = np.array([nodules[k].row.label for k in tested])
    measured = {
        name: cross_validated(own, labels, [cutoffs[k] for k in tested])
        for name, own in (("Reference masks", scores[tested]), ("One-click outlines", clicked))
    }
    aucs = " and ".join(f"{own['auc']:.3f}" for own in measured.values())
    return (
        f"The {len(tested)} nodules of the `test` patients, whom the outliner has not seen, each called by the network "
        f"and cut-offs that left out its fold. AUC is {aucs}. So few nodules give F to about ±2 points.\n\n"
        f"{strategy_table(measured)}"
    )
