"""The three-way call, and the cut-offs that turn a score into one."""

import math
from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Call(IntEnum):
    NEGATIVE = -1
    UNSURE = 0
    POSITIVE = 1

    @property
    def word(self) -> str:
        return self.name.lower()


class Strategy(StrEnum):
    SENSITIVE = "c-a"
    SPECIFIC = "c-c"

    @property
    def caption(self) -> str:
        return f"{self.name.capitalize()} ({self.value})"


@dataclass(frozen=True, slots=True)
class Cutoffs:
    """Where a model's score is cut.

    The two thresholds give the probabilities and never move with the strategy. The strategies share
    `negative_below`, so switching moves findings only between unsure and positive.
    """

    lower_threshold: float
    upper_threshold: float
    negative_below: float
    sensitive_above: float
    specific_above: float

    def __post_init__(self) -> None:
        ordered = self.negative_below < self.sensitive_above <= self.specific_above
        if not (ordered and self.lower_threshold < self.upper_threshold):
            raise ValueError(f"Cut-offs are crossed: {self}")

    @property
    def thresholds(self) -> tuple[float, float]:
        return self.lower_threshold, self.upper_threshold

    def positive_above(self, strategy: Strategy) -> float:
        return self.sensitive_above if strategy is Strategy.SENSITIVE else self.specific_above

    def call(self, score: float, strategy: Strategy) -> Call:
        if not math.isfinite(score):
            raise ValueError(f"A score of {score} has no call.")
        if score > self.positive_above(strategy):
            return Call.POSITIVE
        return Call.NEGATIVE if score < self.negative_below else Call.UNSURE

    def probabilities(self, score: float) -> dict[Call, float]:
        negative = _sigmoid(self.lower_threshold - score)
        positive = _sigmoid(score - self.upper_threshold)
        return {Call.NEGATIVE: negative, Call.UNSURE: max(0.0, 1 - negative - positive), Call.POSITIVE: positive}


def _sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
