"""How often Retrain promotes, for good and bad sets of 300 labels, and what the queue's order is worth."""

from collections import Counter

import numpy as np

from greyzone.learning.inference import scores_of
from greyzone.learning.queue import labelling_order
from greyzone.training.gate import Held
from greyzone.training.run import train
from support.cohorts import job_for, rated, unseen_pool

DRAWS, LABELS = 20, 300


def _sensitive_f(model, material, truth, chosen):
    scores = scores_of(model.network, material.inputs)[chosen]
    return 100 * Held.of(scores, [model.cutoffs] * len(scores)).sensitive_f(truth[chosen])


def _retrained(labels, chosen):
    base, material, _ = unseen_pool()
    return train(job_for(base, material, {k: labels[k] for k in chosen.tolist()}), lambda _: None)


def promotions():
    base, material, ratings = unseen_pool()
    usual, stricter = rated(ratings), rated(ratings + 0.5)
    readers = {
        # The truth, what is done to the labels, and how likely each class is to be labelled
        "A reader who is stricter with nodules (ratings + 0.5)": (stricter, None, (1, 1, 1)),
        "A reader who is stricter about evidence (ratings − 0.5)": (rated(ratings - 0.5), None, (1, 1, 1)),
        "Shuffled labels": (usual, "shuffled", (1, 1, 1)),
        "Inverted labels": (usual, "inverted", (1, 1, 1)),
        "Positives labelled 4 times as often": (usual, None, (1, 1, 4)),
        "Unsure cases labelled a quarter as often": (usual, None, (4, 1, 4)),
    }
    for name, (truth, fault, keenness) in readers.items():
        counts = Counter()
        for draw in range(DRAWS):
            random, shares = np.random.default_rng(draw), np.array(keenness)[truth + 1]
            chosen = random.choice(len(truth), LABELS, replace=False, p=shares / shares.sum())
            result = _retrained({"shuffled": random.permutation(truth), "inverted": -truth, None: truth}[fault], chosen)
            if result.report.outcome == "promoted":
                everyone = np.arange(len(truth))
                change = _sensitive_f(result.final, material, truth, everyone) - _sensitive_f(
                    base, material, truth, everyone
                )
                counts.update(promoted=1, worse=int(change < -2), better=int(change > 2))
        yield (
            name,
            f"promoted {counts['promoted']} of {DRAWS}",
            f"c-a F over 2 points better: {counts['better']}; worse: {counts['worse']}",
        )


def learning_curve():
    base, material, ratings = unseen_pool()
    truth, scores = rated(ratings + 0.5), scores_of(base.network, material.inputs)
    probabilities = Held.of(scores, [base.cutoffs] * len(scores)).probabilities
    features = np.c_[scores, material.inputs["figures"][:, [0, 2, 3, 12]]]
    patients = np.array([case.patient_id for case in material.cases])
    for count in (50, 100, 200):
        losses = {"queue": [], "random": []}
        for draw in range(8):
            random = np.random.default_rng(draw)
            tested = np.isin(patients, random.choice(patients.max(), patients.max() // 3, replace=False))
            offered = np.flatnonzero(~tested)
            orders = {"queue": offered[labelling_order(probabilities[offered], features[offered], count, random)]}
            for order, chosen in (orders | {"random": random.choice(offered, count, replace=False)}).items():
                pool = material.where(lambda case, tested=tested: not tested[case.finding_id])
                labels = {int(np.searchsorted(offered, k)): truth[k] for k in chosen}
                model = train(job_for(base, pool, labels), lambda _: None).final
                held = Held.of(scores_of(model.network, material.inputs)[tested], [model.cutoffs] * tested.sum())
                losses[order].append((held.log_losses(truth[tested]).mean(), 100 * held.sensitive_f(truth[tested])))
        queue, chance = (np.mean(values, axis=0) for values in losses.values())
        yield (
            f"{count} labels",
            *(
                f"{name}: log-loss {of[0]:.3f}, c-a F {of[1]:.1f}"
                for name, of in (("queue", queue), ("random", chance))
            ),
        )
