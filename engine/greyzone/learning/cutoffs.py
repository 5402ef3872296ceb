"""Fits cut-offs to held-out scores, so that the strategies can be switched without retraining."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from greyzone.domain.calls import Cutoffs, Strategy
from greyzone.learning.metrics import Array, f_measure
from greyzone.learning.udm import nll

OFFSETS = np.linspace(0.25, 1.5, 26)
"""How far the negative and the sensitive cut-off may lie below their thresholds."""
STRATEGY_GAPS = np.linspace(1.0, 3.0, 41)
"""How far the specific cut-off may lie above the sensitive one. The floor keeps the two strategies distinct."""
_SOFTNESS = 0.12
_NARROWEST_BAND = 0.1
_QUANTILES = 400
_CLEAR_GAIN = 0.02
_CLEARLY_POSITIVE = 1.0
"""This far over the upper threshold, three cases in four are positive, and the sensitive call must say so."""


def fit_thresholds(scores: Array, labels: Array, weights: Array | None = None) -> tuple[float, float]:
    """The two thresholds of greatest likelihood for fixed scores."""
    thresholds = torch.tensor([-1.0, 1.0], dtype=torch.float64).add(float(scores.mean())).requires_grad_()
    shares = torch.tensor(np.ones(len(scores)) if weights is None else weights)
    shares /= shares.sum()
    optimiser = torch.optim.LBFGS([thresholds], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = nll(torch.tensor(scores, dtype=torch.float64), torch.tensor(labels), thresholds) @ shares
        value.backward()
        return value

    optimiser.step(loss)
    lower, upper = thresholds.tolist()
    return lower, max(upper, lower + _NARROWEST_BAND)


def safety_cap(positive_scores: Array, miss_rate: float) -> float:
    """The cut-off under which a new positive falls with at most this chance, averaged over calibration sets."""
    rank = int(miss_rate * (len(positive_scores) + 1))
    return float(np.sort(positive_scores)[rank - 1]) if rank else -np.inf


def fit_cutoffs(scores: Array, labels: Array, *, miss_rate: float | None = None) -> Cutoffs:
    """`scores` must come from models that did not train on these patients."""
    cap = np.inf if miss_rate is None else safety_cap(scores[labels == 1], miss_rate)
    return _best_cutoffs(scores, np.eye(3)[labels + 1], fit_thresholds(scores, labels), cap)


def adapt_cutoffs(old: Cutoffs, thresholds: tuple[float, float], scores: Array) -> Cutoffs:
    """Cut-offs for new thresholds, by the F that their probabilities predict over these cases, labelled or not.

    A few hundred labels fix two thresholds well, but not the peak of F. The old calls stay unless new ones promise
    a clear gain or clear positives would stay unsure. A moved negative cut-off comes no closer to its threshold.
    """
    lower, upper = thresholds[0], max(thresholds[1], thresholds[0] + _NARROWEST_BAND)
    kept = replace(old, lower_threshold=lower, upper_threshold=upper)
    scores = np.quantile(scores, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    expected = np.array([list(kept.probabilities(score).values()) for score in scores.tolist()])
    moved = _best_cutoffs(scores, expected, (lower, upper), old.negative_below + lower - old.lower_threshold)
    if old.sensitive_above > upper + _CLEARLY_POSITIVE:
        kept = replace(moved, negative_below=min(old.negative_below, moved.sensitive_above - _NARROWEST_BAND))
    before, after = (
        _soft_f(scores, expected, (own.negative_below, own.sensitive_above), Strategy.SENSITIVE)
        for own in (kept, moved)
    )
    return moved if after > before + _CLEAR_GAIN else kept


def _soft_f(scores: Array, memberships: Array, cuts: tuple[float, float], strategy: Strategy) -> float:
    # Soft calls smooth F, so that a few cases beside a cut-off cannot decide where it goes.
    above_lower, above_upper = (1 + np.tanh((scores - np.array(cuts)[:, None]) / (2 * _SOFTNESS))) / 2
    return f_measure(memberships.T @ np.stack([1 - above_lower, above_lower - above_upper, above_upper], 1), strategy)


def _best_cutoffs(scores: Array, memberships: Array, thresholds: tuple[float, float], cap: float) -> Cutoffs:
    def best(pairs: Iterable[tuple[float, float]], strategy: Strategy) -> tuple[float, float]:
        ordered = dict.fromkeys(pair for pair in pairs if pair[0] < pair[1])
        return max(ordered, key=lambda pair: _soft_f(scores, memberships, pair, strategy))

    lower, upper = thresholds
    # Smallest offsets first, since `max` keeps the first of equals.
    offsets = sorted(((below, above) for below in OFFSETS for above in OFFSETS), key=sum)
    negative, sensitive = best(
        ((min(lower - below, cap), upper - above) for below, above in offsets), Strategy.SENSITIVE
    )
    _, specific = best(((negative, sensitive + gap) for gap in STRATEGY_GAPS), Strategy.SPECIFIC)
    return Cutoffs(lower, upper, float(negative), float(sensitive), float(specific))
