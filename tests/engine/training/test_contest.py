"""Retrain's training and gate, on synthetic cases whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from greyzone import Refusal
from greyzone.learning.inference import scores_of
from greyzone.models.cards import bundled_folder, read_card
from greyzone.models.weights import load_weights
from greyzone.tasks.lung.call_network import NoduleNetwork
from greyzone.training import candidates
from greyzone.training.candidates import Fitted, Material, TermWeights
from greyzone.training.cases import Case
from greyzone.training.run import train
from support.cohorts import job_for, weights_of

COUNT = 400


@pytest.fixture(scope="module")
def world():
    """Three visits to a lesion and a lesion to a patient, at two sites. The labels are those of a stricter reader."""
    folder, random = bundled_folder("lung", "call"), np.random.default_rng(0)
    base = Fitted(load_weights(NoduleNetwork("resnet"), folder / "weights.safetensors"), read_card(folder).cutoffs)
    figures = (
        base.network.standardise.mean
        + base.network.standardise.deviation * torch.tensor(random.normal(0, 1.5, (COUNT, 52))).float()
    )
    inputs = {"figures": figures, "patch": torch.tensor(random.random((COUNT, 3, 16, 16))).float()}
    cases = [
        Case(k, k, k // 3, k // 3 % 5, "AB"[k % 2], None, True, earlier=tuple(range(k - k % 3, k)))
        for k in range(COUNT)
    ]
    scores = scores_of(base.network, inputs)
    labels = np.digitize(scores + 0.5 * random.logistic(size=COUNT), np.quantile(scores, (0.2, 0.55))) - 1
    return base, Material(cases, inputs), labels


@pytest.fixture(autouse=True)
def few_epochs(monkeypatch):
    monkeypatch.setattr(candidates, "FINE_TUNING", replace(candidates.FINE_TUNING, epochs=3))
    monkeypatch.setattr("greyzone.training.terms._PAN_STEPS", 20)


def retrained(world, labels, count=250):
    return train(job_for(world[0], world[1], dict(enumerate(labels[:count]))), lambda _: None)


@pytest.mark.parametrize("whole", [False, True], ids=["head only", "whole network"])
@pytest.mark.parametrize("term", ["unlabelled", "follow_up", "sites"])
def test_each_term_changes_the_weights_against_the_same_batches_without_it(world, term, whole):
    from greyzone.learning.inference import encoded
    from greyzone.learning.scoring import HeadOnly

    base, material = world[0], job_for(world[0], world[1], dict(enumerate(world[2][:100]))).material
    if not whole:
        material = Material(material.cases, {"features": encoded(base.network, material.inputs)})
        base = replace(base, network=HeadOnly(base.network.head))
    full, again, without = (
        weights_of(candidates.fine_tune(base, material, lambda _: None, weights))
        for weights in (TermWeights(), TermWeights(), TermWeights(**{term: 0.0}))
    )
    assert (full - again).abs().max() < 1e-6 < 1e-4 < (full - without).abs().max()


def test_a_fold_s_patients_reach_no_part_of_its_training(world):
    base, material, labels = world
    inside = np.array([case.fold == 2 for case in material.cases])
    altered = {
        name: torch.where(torch.tensor(inside).view(-1, *[1] * (v.ndim - 1)), v.flip(0), v)
        for name, v in material.inputs.items()
    }
    # Shuffled labels make fine-tuning, which uses every term, the winner.
    labels = np.where(np.arange(COUNT) % 2, labels, np.digitize(material.inputs["figures"][:, 30], [0.6, 0.9]) - 1)
    first = retrained(world, labels)
    second = retrained((base, Material(material.cases, altered)), np.where(inside, -labels, labels))
    assert first.report.winner == second.report.winner
    same = [
        first.by_fold[k].cutoffs == second.by_fold[k].cutoffs
        and torch.equal(weights_of(first.by_fold[k]), weights_of(second.by_fold[k]))
        for k in range(5)
    ]
    assert same == [False, False, True, False, False]


def test_a_stricter_reader_is_promoted_but_shuffled_or_inverted_labels_are_not(world):
    labels = world[2]
    outcomes = [
        retrained(world, own).report.outcome for own in (labels, np.random.default_rng(0).permutation(labels), -labels)
    ]
    assert outcomes == ["promoted", "rejected", "rejected"]


def test_labels_given_with_the_call_in_view_train_but_do_not_judge(world):
    base, material, labels = world
    seen = Material([replace(case, judges=case.finding_id < 60) for case in material.cases], material.inputs)
    report = retrained((base, seen), labels).report
    assert (report.outcome, report.comparisons[0].cases) == ("undecided", 60)
    assert "Label 40 more cases" in report.reason


def test_a_loss_that_is_not_a_number_is_refused(world, monkeypatch):
    monkeypatch.setattr(candidates, "FINE_TUNING", replace(candidates.FINE_TUNING, anchor_weight=float("nan")))
    with pytest.raises(Refusal, match="loss is not a number"):
        retrained(world, world[2], count=40)


def test_a_score_that_is_not_a_number_is_refused(world):
    base, material, _ = world
    broken = replace(base, cutoffs=base.cutoffs, network=NoduleNetwork("resnet").eval())
    job = job_for(broken, material, dict.fromkeys(range(40), 1))
    broken.network.head.biases[0].data.fill_(float("nan"))
    with pytest.raises(Refusal, match="score is not a number"):
        train(job, lambda _: None)
