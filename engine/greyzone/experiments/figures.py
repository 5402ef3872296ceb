"""Turns answers into figures, with intervals from a paired bootstrap over patients."""

from dataclasses import dataclass

import numpy as np

from greyzone.experiments.design import Answers, Comparison
from greyzone.experiments.running import Results
from greyzone.imaging.geometry import Array
from greyzone.learning import metrics

MEAN = "Mean"
_DRAWS = 300


@dataclass(frozen=True, slots=True)
class Figure:
    """In percent, as the mean over seeds. Intervals are 95%, and the gain is over the reference method."""

    comparison: str
    setting: str
    method: str
    measure: str
    value: float
    low: float
    high: float
    seeds: int
    seed_deviation: float
    gain: float
    gain_low: float
    gain_high: float
    paper: float | None


def figures_of(comparison: Comparison, results: Results) -> list[Figure]:
    owners = np.unique(comparison.patients, return_inverse=True)[1]
    count = owners.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
    repeats = np.vstack([np.ones(count, int), draws])[:, owners]
    drawn = {key: np.array([_measured(comparison, own, repeats) for own in seeds]) for key, seeds in results.items()}
    if comparison.mean_of_settings:
        for method in dict.fromkeys(method for _, method in results):
            drawn[MEAN, method] = np.mean([drawn[key] for key in results if key[1] == method], axis=0)
    figures = []
    for (setting, method), by_seed in drawn.items():
        values = by_seed.mean(axis=0)
        gains = values - drawn[setting, comparison.reference].mean(axis=0)
        published = comparison.paper.get((setting, method)) or comparison.paper.get(("", method), {})
        for place, measure in enumerate(comparison.measures):
            value, gain = (_with_interval(own[:, place]) for own in (values, gains))
            spread = len(by_seed), float(by_seed[:, 0, place].std())
            figures.append(
                Figure(comparison.name, setting, method, measure, *value, *spread, *gain, published.get(measure))
            )
    return figures


def _measured(comparison: Comparison, answers: Answers, repeats: Array) -> Array:
    """(draws, measures). The first draw is the data as it is."""
    columns = comparison.labels[answers.cases], answers.calls, answers.scores
    draws = ([column.repeat(times) for column in columns] for times in repeats[:, answers.cases])
    return 100 * np.array([[measure(*draw) for measure in comparison.measures.values()] for draw in draws])


def _with_interval(values: Array) -> tuple[float, float, float]:
    defined = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)


def accuracy(labels: Array, calls: Array, scores: Array) -> float:
    return float(np.mean(labels == calls)) if len(labels) else np.nan


def auc(labels: Array, calls: Array, scores: Array) -> float:
    """Of the positives against the negatives, which are labelled −1."""
    lower, higher = scores[labels == -1], scores[labels == 1]
    return metrics.auc(lower, higher) if len(lower) and len(higher) else np.nan


def f_measure(measure: str, labels: Array, calls: Array, scores: Array) -> float:
    return metrics.f_measure(metrics.confusion(labels, calls), measure)
