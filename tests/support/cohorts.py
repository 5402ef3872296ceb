"""LIDC-IDRI nodules as Retrain material, with a base model that has not seen them."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from greyzone.domain.calls import Call
from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.learning.inference import encoded, scores_of
from greyzone.models.cards import bundled_folder, read_card
from greyzone.tasks.lung.call_network import NoduleNetwork
from greyzone.tasks.registry import TASKS
from greyzone.training.bundled import lidc, lung_call
from greyzone.training.candidates import Fitted, Material
from greyzone.training.cases import Case
from greyzone.training.contest import Incumbent
from greyzone.training.fitting import Recipe, fit_udm, out_of_fold_scores
from greyzone.training.run import Job
from support import DATA


def rated(ratings):
    return (ratings > 3.5).astype(int) - (ratings < 2.5)


def _fit_compact(cases):
    torch.manual_seed(0)
    fit_udm(network := NoduleNetwork(), cases, Recipe(epochs=30, weight_decay=0.5, extra_weights=[1.0] * 8))
    return network


@cache
def unseen_pool():
    """A base model from folds 0 to 2, and the other 900 nodules with their mean ratings."""
    nodules = lidc.read_nodules(DATA)
    cases, folds = (
        lung_call.cases_of(nodules, "compact"),
        np.array([int(nodule.row.extra["fold"]) for nodule in nodules]),
    )
    seen = folds < 3
    scores = out_of_fold_scores(_fit_compact, cases[seen], folds[seen])
    base = Fitted(
        _fit_compact(cases[seen]), fit_cutoffs(scores, cases.labels[seen].numpy(), miss_rate=lung_call.MISS_RATE)
    )
    rows = [nodule.row for nodule, used in zip(nodules, seen, strict=True) if not used]
    patients = np.unique([row.patient for row in rows], return_inverse=True)[1].tolist()
    pool = [
        Case(k, k, patient, patient % 5, row.site, None, True)
        for k, (row, patient) in enumerate(zip(rows, patients, strict=True))
    ]
    return base, Material(pool, cases[~seen].inputs), np.array([float(row.extra["rating_mean"]) for row in rows])


def job_for(base, material, labels=None):
    """`labels` maps places in `material` to −1, 0 or +1."""
    cases = [
        replace(case, label=Call(labels[k])) if k in (labels or {}) else case for k, case in enumerate(material.cases)
    ]
    scores = dict(
        zip((case.finding_id for case in cases), scores_of(base.network, material.inputs).tolist(), strict=True)
    )
    incumbent = Incumbent(scores, {key: (score, base.cutoffs) for key, score in scores.items()})
    card = read_card(bundled_folder("lung", "call"))
    features = encoded(base.network, material.inputs)
    return Job(
        TASKS["lung"], card, card.version, "compact", False, base, Material(cases, material.inputs), incumbent, features
    )


def weights_of(fitted):
    return torch.nn.utils.parameters_to_vector(fitted.network.parameters()).detach()
