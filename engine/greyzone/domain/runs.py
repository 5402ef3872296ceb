"""What a Retrain tells of itself."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Self


class Outcome(StrEnum):
    PROMOTED = "promoted"
    REJECTED = "rejected"
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class Step:
    share_done: float
    stage: str
    loss: float | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Each pair is the old model, then the new."""

    name: str
    cases: int
    log_loss: tuple[float, float]
    sensitive_f: tuple[float, float]
    positives_called_negative: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Change:
    patient_id: int
    finding_id: int
    label: str
    old_call: str
    new_call: str


@dataclass(frozen=True, slots=True)
class RunReport:
    """It names findings, so it stays in the workspace and is never exported with a model."""

    outcome: Outcome
    reason: str
    winner: str = ""
    comparisons: tuple[Comparison, ...] = ()
    changes: tuple[Change, ...] = ()
    likely_positives: tuple[int, ...] = ()
    version: str = ""
    judged_against: str = ""

    @property
    def headline(self) -> str:
        verdicts = {
            Outcome.PROMOTED: "The new model is now active.",
            Outcome.REJECTED: "The new model was not better, so nothing has changed.",
            Outcome.UNDECIDED: "Undecided, so nothing has changed.",
        }
        return f"{verdicts[self.outcome]} {self.reason}"

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["comparisons"] = tuple(Comparison(**row) for row in fields["comparisons"])
        fields["changes"] = tuple(Change(**row) for row in fields["changes"])
        return cls(**fields | {"outcome": Outcome(fields["outcome"])})
