"""How good a set of calls is. Labels and calls are −1, 0 and +1, and results are fractions."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_WEIGHTS = {"f1": ((1, 1, 1), (1, 1, 1)), "c-a": ((1, 1, 2), (2, 1, 1)), "c-c": ((1, 1, 1), (2, 1, 2))}
"""For each measure of the UDM paper, the weights of the three recalls and of the three precisions."""


def confusion(labels: Array, calls: Array, weights: Array | None = None, classes: int = 3) -> Array:
    """Rows are labels and columns are calls. Further classes are numbered on from +2."""
    return np.bincount((labels + 1) * classes + calls + 1, weights, minlength=classes**2).reshape(classes, classes)


def recalls(counts: Array) -> Array:
    return counts.diagonal() / counts.sum(axis=1).clip(1)


def precisions(counts: Array) -> Array:
    return counts.diagonal() / counts.sum(axis=0).clip(1)


def weighted_f(class_recalls: ArrayLike, class_precisions: ArrayLike, measure: str) -> float:
    """The harmonic mean of weighted recall and weighted precision: neither F-beta nor the mean of per-class F1."""
    recall = np.average(np.asarray(class_recalls), weights=_WEIGHTS[measure][0])
    return harmonic_mean(recall, np.average(np.asarray(class_precisions), weights=_WEIGHTS[measure][1]))


def harmonic_mean(recall: float, precision: float) -> float:
    return float(2 * recall * precision / (recall + precision)) if recall + precision else 0.0


def f_measure(counts: Array, measure: str) -> float:
    return weighted_f(recalls(counts), precisions(counts), measure)


def auc(lower_scores: Array, higher_scores: Array) -> float:
    """The chance that a case of the higher class outscores one of the lower, with ties as half."""
    ordered = np.sort(lower_scores)
    beaten = np.searchsorted(ordered, higher_scores, "left") + np.searchsorted(ordered, higher_scores, "right")
    return float(beaten.mean() / (2 * len(ordered)))


def concordance(scores: Array, labels: Array, weightings: Array) -> Array:
    """For each row of case weights, the share of pairs with different labels that the scores put in order."""
    agreeing, pairs = np.zeros((2, len(weightings)))
    for lower, higher in ((-1, 0), (-1, 1), (0, 1)):
        order = np.flatnonzero(labels == lower)[np.argsort(scores[labels == lower])]
        below = np.pad(weightings[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        own, ranked = weightings[:, labels == higher], scores[labels == higher]
        beaten = sum(below[:, np.searchsorted(scores[order], ranked, side)] for side in _SIDES) / 2
        agreeing += (own * beaten).sum(axis=1)
        pairs += own.sum(axis=1) * below[:, -1]
    return agreeing / pairs.clip(1e-9)


def calibration_error(probabilities: Array, labels: Array, bins: int = 10) -> float:
    """The expected gap between the top probability and how often its class is right."""
    confidence = probabilities.max(axis=1)
    gaps = (probabilities.argmax(axis=1) - 1 == labels) - confidence
    return float(np.abs(np.bincount((confidence * bins).astype(int).clip(0, bins - 1), gaps)).sum() / len(labels))
