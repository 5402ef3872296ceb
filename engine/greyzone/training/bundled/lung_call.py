"""Trains the bundled lung call on LIDC-IDRI, and measures it five-fold by patient."""

from pathlib import Path

import numpy as np
import torch

from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.learning.scoring import ScoreNetwork
from greyzone.models.cards import WEIGHTS_FILE, CallCard, write_card
from greyzone.models.weights import save_weights
from greyzone.tasks.lung.call_network import RATED_ATTRIBUTES, NoduleNetwork
from greyzone.tasks.lung.features import call_inputs
from greyzone.training.bundled import lidc
from greyzone.training.bundled.publishing import percent, strategy_table, write_model_card
from greyzone.training.evaluation import cross_validated
from greyzone.training.fitting import Cases, Recipe, fit_udm, out_of_fold_scores, stacked

RECIPE = Recipe(epochs=30, weight_decay=0.5, extra_weights=(1.0, *[1.0] * len(RATED_ATTRIBUTES)))
MISS_RATE = 0.01
_MOST_READERS = 4
_ABOUT = """
A plain Unsure Data Model: a three-slice CNN and 52 shape and density figures feed a committee of eight small
networks. It also learns the readers' mean rating and their ratings of seven attributes, and nodules count by the
square root of their number of readers. It sees only the outlined slices, up to 5 mm from the outline.
"""
_DATA = """
Nodules of LIDC-IDRI with the readers' 50% consensus masks. The label is the mean malignancy rating: under 2.5 is
negative, over 3.5 positive, and the rest unsure.
"""
_METHOD = """
Five-fold by patient, given the reference masks. Each fold is called with cut-offs that were fitted on the other
folds' out-of-fold scores. The shipped weights are trained on all folds, with cut-offs from all out-of-fold scores.
The recipe was chosen from 13 by cross-validated log-loss on the `train` and `val` patients, and the rule for the
specific cut-off from two. Those patients are also in these folds, so the figures may be slightly optimistic.
"""
_LIMITS = """
- It learned radiologists' opinions, not pathology. Its output is not a probability of cancer.
- It sees one scan, so it knows nothing of growth, age or smoking.
- Negative is a cautious call: most nodules that the readers rated benign are called unsure.
- The figures are for reference masks, on scans from before 2011 with slices of 0.5 to 5 mm.
"""


def cases_of(nodules: list[lidc.Nodule]) -> Cases:
    def column(name: str) -> torch.Tensor:
        return torch.tensor([float(nodule.row.extra[name]) for nodule in nodules])

    ratings = torch.stack([column(f"{name}_mean") for name in ("rating", *RATED_ATTRIBUTES)], dim=1)
    return Cases(
        stacked([call_inputs(nodule.sample) for nodule in nodules]),
        torch.tensor([nodule.row.label for nodule in nodules]),
        column("readers").clamp(max=_MOST_READERS).sqrt(),
        (ratings - ratings.mean(0)) / ratings.std(0),
    )


def fit(cases: Cases) -> ScoreNetwork:
    torch.manual_seed(0)
    network = NoduleNetwork()
    fit_udm(network, cases, RECIPE)
    return network


def train(data: Path, folder: Path) -> None:
    save_weights(fit(cases_of(lidc.read_nodules(data))), folder / WEIGHTS_FILE)


def publish(data: Path, folder: Path) -> None:
    nodules = lidc.read_nodules(data)
    cases, folds = cases_of(nodules), np.array([int(nodule.row.extra["fold"]) for nodule in nodules])
    scores, labels = out_of_fold_scores(fit, cases, folds), cases.labels.numpy()
    measured = cross_validated(scores, labels, folds, miss_rate=MISS_RATE)
    cutoffs = fit_cutoffs(scores, labels, miss_rate=MISS_RATE)
    card = write_card(CallCard("lung", "compact", cutoffs, measured, f"{len(cases):,} LIDC-IDRI nodules"), folder)
    log_area = cases.inputs["figures"][:, 1].numpy().astype(float)
    by_size = cross_validated(2 * log_area, labels, folds, miss_rate=MISS_RATE)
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
        "Limits": _LIMITS,
    }
    write_model_card(folder, f"Lung call, version {card.version}", sections)
