"""Fits cut-offs to held-out scores, so that the strategies can be switched without retraining."""

from collections.abc import Iterable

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


def fit_cutoffs(
    scores: Array, labels: Array, *, miss_rate: float | None = None, weights: Array | None = None
) -> Cutoffs:
    """`scores` must come from models that did not train on these patients."""
    lower, upper = fit_thresholds(scores, labels, weights)
    cap = np.inf if miss_rate is None else safety_cap(scores[labels == 1], miss_rate)
    membership = np.eye(3)[labels + 1].T * (1 if weights is None else weights)

    def best(pairs: Iterable[tuple[float, float]], strategy: Strategy) -> tuple[float, float]:
        def quality(pair: tuple[float, float]) -> float:
            # Soft calls smooth F, so that a few cases beside a cut-off cannot decide where it goes.
            above_lower, above_upper = (1 + np.tanh((scores - np.array(pair)[:, None]) / (2 * _SOFTNESS))) / 2
            return f_measure(
                membership @ np.stack([1 - above_lower, above_lower - above_upper, above_upper], 1), strategy
            )

        return max((pair for pair in pairs if pair[0] < pair[1]), key=quality)

    # Smallest offsets first, since `max` keeps the first of equals.
    offsets = sorted(((below, above) for below in OFFSETS for above in OFFSETS), key=sum)
    negative, sensitive = best(
        ((min(lower - below, cap), upper - above) for below, above in offsets), Strategy.SENSITIVE
    )
    _, specific = best(((negative, sensitive + gap) for gap in STRATEGY_GAPS), Strategy.SPECIFIC)
    return Cutoffs(lower, upper, float(negative), float(sensitive), float(specific))
