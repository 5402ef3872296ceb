"""The baselines that a method must beat to be worth anything: the commonest class, and size alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from greyzone.experiments.cohort import Split, labelled
from greyzone.experiments.design import Answers
from greyzone.experiments.networks import Bench, TableNetwork
from greyzone.experiments.selection import trained
from greyzone.imaging.geometry import Array
from greyzone.learning.scoring import Criterion

NAME = "Trivial baselines"
MAJORITY = "Majority class"


def majority(training_labels: Array, tested: Array) -> Answers:
    classes, counts = np.unique(training_labels, return_counts=True)
    calls = np.full(len(tested), classes[counts.argmax()])
    return Answers(tested, calls, calls.astype(float))


def baselines(bench: Bench, criterion: Callable[[], Criterion], split: Split) -> dict[str, Answers]:
    labels = bench.cases.labels.numpy()
    answers = {MAJORITY: majority(labels[split.training], split.test)}
    for name, sizes in bench.sizes.items():
        cases = labelled({"figures": sizes.log()[:, None]}, labels)
        alone = replace(bench, cases=cases, build=partial(TableNetwork, 1))
        answers[f"{name} alone"] = trained(alone, criterion(), split)(split.test)
    return answers
