"""One line of the worklist."""

from enum import StrEnum
from typing import NamedTuple

from greyzone.domain.calls import Strategy

NEEDS_MARKING = "Needs marking"
"""How the note of a cohort's study begins while it has no finding."""


class Flag(StrEnum):
    """Most urgent first."""

    POSITIVE = "positive"
    CONFLICT = "conflict"
    """The model says negative, but growth or a guideline says otherwise."""
    UNSURE = "unsure"
    NO_CALL = "no call"
    CANNOT_ASSESS = "cannot assess"
    NOT_ANALYSED = "not analysed"
    NEGATIVE = "negative"
    CLEAR = "clear"
    """The reader stated that there is nothing to mark."""


class WorklistRow(NamedTuple):
    study_id: int
    patient_id: int
    name: str
    external_id: str
    date: str
    description: str
    task: str
    reviewed: bool
    signed: bool
    findings: int
    movable: int
    """How many of its findings change their call with the strategy."""
    sensitive_flag: str
    specific_flag: str
    category: str
    severity: int
    note: str

    def flag(self, strategy: Strategy) -> str:
        return self.sensitive_flag if strategy is Strategy.SENSITIVE else self.specific_flag
