"""A task's reading of a visit, in a form that any screen or report can show without knowing the anatomy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Subject(StrEnum):
    PATIENT = "patient"
    STUDY = "study"
    FINDING = "finding"


@dataclass(frozen=True, slots=True)
class Question:
    """Something that only the reader can tell. With no `choices`, the answer is a number within `limits`."""

    subject: Subject
    subject_id: int
    key: str
    text: str
    choices: Mapping[str, str] = field(default_factory=dict)
    """Stored values and their captions."""
    answer: str = ""
    proposal: str = ""
    limits: tuple[float, float] = (0, 0)
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    text: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Plot:
    x_label: str
    y_label: str
    points: tuple[tuple[float, float, float, float], ...]
    """x, y, and the low and high ends of y's interval."""
    curves: Mapping[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    x_ticks: Mapping[float, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    lines: tuple[Line, ...] = ()
    questions: tuple[Question, ...] = ()
    plot: Plot | None = None


@dataclass(frozen=True, slots=True)
class Category:
    """A guideline's class. A higher `severity` is worse; `name` is blank where there is no guideline."""

    name: str = ""
    severity: int = 0
    provisional: bool = False

    @property
    def caption(self) -> str:
        return f"{self.name} (provisional)" if self.name and self.provisional else self.name


@dataclass(frozen=True, slots=True)
class FindingAssessment:
    location: str
    size: str
    sections: tuple[Section, ...]
    category: Category = Category()
    conflict: str = ""
    """Why a negative call from the model should not reassure; blank where it may."""
    confirmable: Mapping[str, str] = field(default_factory=dict)
    """The answers that one key confirms, such as "no special features"."""


@dataclass(frozen=True, slots=True)
class ExamAssessment:
    findings: Mapping[int, FindingAssessment]
    category: Category = Category()
    advice: str = ""
    sections: tuple[Section, ...] = ()


@dataclass(frozen=True, slots=True)
class WindowPreset:
    name: str
    level: float
    width: float
