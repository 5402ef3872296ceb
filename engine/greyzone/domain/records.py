"""What is known of one patient at one moment. Dates are ISO 8601, and blank where unknown."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from greyzone.domain.calls import Call, Cutoffs, Strategy
from greyzone.domain.marks import Point
from greyzone.domain.scans import SeriesSummary

Measurements = Mapping[str, Any]
"""A task's named figures. Each name ends in its unit."""
Answers = Mapping[str, str]


class Verdict(StrEnum):
    NEGATIVE = "negative"
    UNSURE = "unsure"
    POSITIVE = "positive"
    NOT_A_LESION = "not a lesion"
    UNREADABLE = "unreadable"

    @property
    def call(self) -> Call | None:
        """None for the two verdicts that exclude a finding. They are never stored or trained on as unsure."""
        return Call.__members__.get(self.name)


class LabelKind(StrEnum):
    OPINION = "opinion"
    OUTCOME = "outcome"


class Presence(StrEnum):
    """Whether a lesion shows at a visit."""

    SEEN = "seen"
    ABSENT = "absent"
    OUTSIDE = "outside"
    """Its place lies outside that scan, which says nothing about the lesion."""
    UNMATCHED = "unmatched"
    """The reader rejected the match, or the search could not decide."""


@dataclass(frozen=True, slots=True)
class Label:
    verdict: Verdict
    kind: LabelKind
    reader: str
    time: str
    blind: bool
    imported: bool = False


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    model_version: str
    cutoffs: Cutoffs
    drivers: tuple[tuple[str, float], ...] = ()
    """Clinical words, each with how far it moved the score from that of a typical case."""
    plausible_range: tuple[float, float] | None = None
    """The scores that measurement error alone could have given, where the task can tell."""
    validated: bool = True
    """False for a model that a user activated although the gate had not passed it."""

    def call(self, strategy: Strategy) -> Call:
        return self.cutoffs.call(self.value, strategy)

    def could_change(self, strategy: Strategy) -> bool:
        """Whether measurement error alone could have given another call."""
        return any(self.cutoffs.call(value, strategy) != self.call(strategy) for value in self.plausible_range or ())


@dataclass(frozen=True, slots=True)
class Finding:
    id: int
    study_id: int
    series_id: int
    lesion_id: int
    number: int
    """The same at every visit of the lesion, and never reused for the patient."""
    outline_id: int
    centre_lps_mm: Point | None
    image_number: int | None
    measurements: Measurements
    score: Score | None
    no_call_reason: str
    provisional: bool
    """Outlined or matched automatically, and not yet accepted by a reader."""
    labels: tuple[Label, ...]
    """Each reader's latest opinion and the latest outcome, oldest first."""
    answers: Answers

    @property
    def label(self) -> Label | None:
        """An outcome outranks every opinion."""
        return max(reversed(self.labels), key=lambda label: label.kind is LabelKind.OUTCOME, default=None)

    @property
    def dismissed(self) -> bool:
        return self.label is not None and self.label.verdict is Verdict.NOT_A_LESION

    def opinion_of(self, reader: str) -> Label | None:
        return next((x for x in self.labels if x.reader == reader and x.kind is LabelKind.OPINION), None)


@dataclass(frozen=True, slots=True)
class Absence:
    presence: Presence
    provisional: bool


@dataclass(frozen=True, slots=True)
class Series:
    id: int
    digest: str
    summary: SeriesSummary
    refusals: Mapping[str, str]
    """By task, why that task cannot assess this series."""


@dataclass(frozen=True, slots=True)
class Study:
    id: int
    task: str
    date: str
    description: str
    age_years: float | None
    site: str
    synthetic: bool
    series: tuple[Series, ...]
    answers: Answers

    @property
    def reviewed(self) -> bool:
        return bool(self.answers.get("reviewed"))

    @property
    def stated_clear(self) -> bool:
        return bool(self.answers.get("clear"))

    def series_by_id(self, series_id: int) -> Series:
        return next(series for series in self.series if series.id == series_id)


@dataclass(frozen=True, slots=True)
class Patient:
    id: int
    external_id: str
    name: str
    birth_date: str
    sex: str
    answers: Answers

    @property
    def caption(self) -> str:
        return " · ".join(filter(None, (self.name, self.external_id))) or "Unidentified"


@dataclass(frozen=True, slots=True)
class Chart:
    patient: Patient
    studies: tuple[Study, ...]
    """Oldest first, with undated studies before all others."""
    findings: tuple[Finding, ...]
    absences: Mapping[tuple[int, int], Absence]
    """By lesion id and study id."""

    def study(self, study_id: int) -> Study:
        return next(study for study in self.studies if study.id == study_id)

    def finding(self, finding_id: int | None) -> Finding | None:
        return next((finding for finding in self.findings if finding.id == finding_id), None)

    def findings_in(self, study_id: int) -> list[Finding]:
        return [finding for finding in self.findings if finding.study_id == study_id]

    def lesion_at(self, lesion_id: int, study_id: int) -> Finding | None:
        return next((f for f in self.findings if f.lesion_id == lesion_id and f.study_id == study_id), None)

    def visits_like(self, study: Study) -> list[Study]:
        return [other for other in self.studies if other.task == study.task]
