"""Cross-validated figures for a model card."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from greyzone.domain.calls import Call, Cutoffs, Strategy
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics
from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.training.gate import Held


def held_out_cutoffs(scores: Array, labels: Array, folds: Array, *, miss_rate: float | None) -> list[Cutoffs]:
    """For each case, the cut-offs that were fitted on the other folds' out-of-fold scores."""
    fitted = {
        fold: fit_cutoffs(scores[folds != fold], labels[folds != fold], miss_rate=miss_rate) for fold in set(folds)
    }
    return [fitted[fold] for fold in folds]


def cross_validated(scores: Array, labels: Array, cutoffs: Sequence[Cutoffs]) -> dict[str, Any]:
    """Pools the cases, each called with its own cut-offs."""
    plain = np.array([np.digitize(score, own.thresholds) - 1 for score, own in zip(scores, cutoffs, strict=True)])
    at_thresholds = metrics.f_measure(metrics.confusion(labels, plain), "f1")
    return summary_of(Held.of(scores, cutoffs), labels) | {"f1_at_thresholds": at_thresholds}


def summary_of(held: Held, labels: Array) -> dict[str, Any]:
    """An AUC is None where a class is missing."""
    negative, positive = labels == Call.NEGATIVE, labels == Call.POSITIVE

    def auc(lower: Array, higher: Array) -> float | None:
        return metrics.auc(held.scores[lower], held.scores[higher]) if lower.any() and higher.any() else None

    return {
        "cases": len(labels),
        "auc": auc(negative, positive),
        "auc_negative_against_rest": auc(negative, ~negative),
        "auc_positive_against_rest": auc(~positive, positive),
        "calibration_error": metrics.calibration_error(held.probabilities, labels),
        "strategies": {s.value: _summary(metrics.confusion(labels, held.calls[s]), s) for s in Strategy},
    }


def _summary(counts: Array, strategy: Strategy) -> dict[str, Any]:
    return {
        "f": metrics.f_measure(counts, strategy),
        "f1": metrics.f_measure(counts, "f1"),
        "recalls": metrics.recalls(counts).tolist(),
        "precisions": metrics.precisions(counts).tolist(),
        "confusion": counts.tolist(),
    }
