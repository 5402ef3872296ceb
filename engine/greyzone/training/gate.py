"""Decides whether a new model is better than the active one, by a paired bootstrap over patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from greyzone.domain.calls import Call, Cutoffs, Strategy
from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics

_DRAWS = 400
_LEAST_CONCORDANCE = 0.60
_SCORE_BINS = 6
_WEIGHT_LIMITS = (0.2, 5.0)


@dataclass(frozen=True)
class Held:
    """One model's answers on cases that it did not train on."""

    scores: Array
    probabilities: Array
    calls: dict[Strategy, Array]

    @classmethod
    def of(cls, scores: Array, cutoffs: Sequence[Cutoffs]) -> Self:
        pairs = list(zip(scores.tolist(), cutoffs, strict=True))
        probabilities = np.reshape([list(own.probabilities(score).values()) for score, own in pairs], (-1, 3))
        return cls(
            scores, probabilities, {s: np.array([own.call(score, s) for score, own in pairs], int) for s in Strategy}
        )

    def __getitem__(self, chosen: Array) -> "Held":
        return Held(
            self.scores[chosen], self.probabilities[chosen], {s: calls[chosen] for s, calls in self.calls.items()}
        )

    def log_losses(self, labels: Array) -> Array:
        return -np.log(self.probabilities[np.arange(len(labels)), labels + 1].clip(1e-6))

    def sensitive_f(self, labels: Array, weights: Array | None = None) -> float:
        return metrics.f_measure(metrics.confusion(labels, self.calls[Strategy.SENSITIVE], weights), Strategy.SENSITIVE)

    def missed(self, labels: Array) -> int:
        return int(np.sum((labels == Call.POSITIVE) & (self.calls[Strategy.SENSITIVE] == Call.NEGATIVE)))


def representative_weights(labelled_scores: Array, all_scores: Array) -> Array:
    """Weights that spread the labelled cases' base scores like those of all findings, against selective labelling."""
    if not np.isfinite(all_scores).all():
        raise Refusal("Training stopped because a score is not a number. No model was changed.")
    edges = np.quantile(all_scores, np.linspace(0, 1, _SCORE_BINS + 1)[1:-1])
    bins = np.digitize(labelled_scores, edges)
    wanted = np.bincount(np.digitize(all_scores, edges), minlength=_SCORE_BINS) / len(all_scores)
    return (wanted[bins] * len(bins) / np.bincount(bins)[bins]).clip(*_WEIGHT_LIMITS)


def objection(labels: Array, patients: Array, weights: Array, base_scores: Array, old: Held, new: Held) -> str:
    """Why the new model must not replace the old; blank where it should."""
    _, owner = np.unique(patients, return_inverse=True)
    count = owner.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)[:, owner]
    # Log-loss alone would pass shuffled and inverted labels, which any refit predicts better than the old model.
    agreement = metrics.concordance(base_scores, labels, np.ones((1, len(labels))))[0]
    if agreement < _LEAST_CONCORDANCE or np.quantile(metrics.concordance(base_scores, labels, draws), 0.05) <= 0.5:
        return (
            f"The labels hardly follow the base model's ranking (concordance {agreement:.2f}). Check them for errors."
        )
    gains = draws @ (weights * (old.log_losses(labels) - new.log_losses(labels)))
    if np.quantile(gains, 0.10) <= 0:
        return "Its probabilities were not clearly better on held-out patients."
    if new.sensitive_f(labels, weights) < old.sensitive_f(labels, weights):
        return "Its sensitive (c-a) calls were worse on held-out patients."
    if new.missed(labels) > old.missed(labels):
        return "It called more positives negative."
    return ""
