"""Cross-validated figures for a model card."""

from typing import Any

import numpy as np

from greyzone.domain.calls import Call, Strategy
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics
from greyzone.learning.cutoffs import calls_for, fit_cutoffs


def cross_validated(scores: Array, labels: Array, folds: Array, *, miss_rate: float | None) -> dict[str, Any]:
    """Pools the folds, each called with cut-offs that were fitted on the other folds' out-of-fold scores."""
    calls = {strategy: np.empty(len(labels), int) for strategy in Strategy}
    plain, probabilities = np.empty(len(labels), int), np.empty((len(labels), 3))
    for fold in np.unique(folds):
        held = folds == fold
        cutoffs = fit_cutoffs(scores[~held], labels[~held], miss_rate=miss_rate)
        for strategy in Strategy:
            calls[strategy][held] = calls_for(scores[held], cutoffs, strategy)
        plain[held] = np.digitize(scores[held], (cutoffs.lower_threshold, cutoffs.upper_threshold)) - 1
        probabilities[held] = [list(cutoffs.probabilities(score).values()) for score in scores[held]]
    negative, positive = labels == Call.NEGATIVE, labels == Call.POSITIVE
    return {
        "cases": len(labels),
        "auc": metrics.auc(scores[negative], scores[positive]),
        "auc_negative_against_rest": metrics.auc(scores[negative], scores[~negative]),
        "auc_positive_against_rest": metrics.auc(scores[~positive], scores[positive]),
        "calibration_error": metrics.calibration_error(probabilities, labels),
        "f1_at_thresholds": metrics.f_measure(metrics.confusion(labels, plain), "f1"),
        "strategies": {s.value: _summary(metrics.confusion(labels, calls[s]), s) for s in Strategy},
    }


def _summary(counts: Array, strategy: Strategy) -> dict[str, Any]:
    return {
        "f": metrics.f_measure(counts, strategy),
        "f1": metrics.f_measure(counts, "f1"),
        "recalls": metrics.recalls(counts).tolist(),
        "precisions": metrics.precisions(counts).tolist(),
        "confusion": counts.tolist(),
    }
