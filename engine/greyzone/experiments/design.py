"""What an experiment is made of: comparisons, each a list of trials that answer held-out cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from greyzone.imaging.geometry import Array

Measure = Callable[[Array, Array, Array], float]
"""From labels, calls and scores to a fraction."""


@dataclass(frozen=True, slots=True)
class Settings:
    seeds: int = 3
    quick: bool = False
    """A few steps on a few cases. It proves that everything runs, and its figures mean nothing."""
    paper_backbone: bool = False

    def scaled(self, full: int, quick: int = 1) -> int:
        return quick if self.quick else full


@dataclass(frozen=True)
class Answers:
    """One method's calls and scores for some of a comparison's cases, which `cases` indexes."""

    cases: Array
    calls: Array
    scores: Array

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*(np.concatenate(values) for values in zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Trial:
    """The unit of progress, and of resuming."""

    name: str
    seed: int
    run: Callable[[], Mapping[str, Answers]]
    """Gives answers by method."""
    setting: str = ""
    """Such as the held-out site. Methods are compared within a setting."""


@dataclass(frozen=True)
class Comparison:
    name: str
    title: str
    protocol: str
    labels: Array
    patients: Array
    fingerprint: str
    """Changes with the data, so that a stored trial is never resumed on other data."""
    trials: Sequence[Trial]
    measures: Mapping[str, Measure]
    """The first is the one that is plotted."""
    reference: str
    """The method that the others are compared with, pair by pair."""
    paper: Mapping[tuple[str, str], Mapping[str, float]] = field(default_factory=dict)
    """Published percentages by setting and method. A blank setting stands for any."""
    mean_of_settings: bool = False
