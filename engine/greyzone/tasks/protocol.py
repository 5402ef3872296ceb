"""The only seam between anatomy and the rest of Greyzone.

A task's own module must import quickly, without torch or SciPy, because the worklist loads it. Its methods
import what they need.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, Self

from greyzone.domain.assessment import ExamAssessment, WindowPreset
from greyzone.domain.calls import Call
from greyzone.domain.coding import Code, Region, SegmentTerms
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, Finding, Measurements, Presence, Study
from greyzone.domain.scans import Identity, SeriesSummary
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone.tasks.sample import Sample

if TYPE_CHECKING:
    from torch import nn

    from greyzone.learning.scoring import Inputs, ScoreNetwork

_NOTABLE_EFFECT = 0.15


@dataclass(frozen=True, slots=True)
class Wording:
    title: str
    finding: str
    series_rule: str
    """Why a series is preselected."""
    scope: str
    """What the task does and does not do, in one or two sentences."""
    report_scope: str
    meaning: str
    """What a call stands for."""
    calls: Mapping[Call, str]


@dataclass(frozen=True)
class Sighting:
    """The result of looking for a known lesion at another visit."""

    presence: Presence
    sample: Sample | None = None


@dataclass(frozen=True)
class Explanation:
    drivers: tuple[tuple[str, float], ...]
    plausible_range: tuple[float, float] | None = None

    @classmethod
    def of(
        cls, words: Sequence[str], effects: Sequence[float], plausible_range: tuple[float, float] | None = None
    ) -> Self:
        """Keeps the strongest three effects that are large enough to mention."""
        strongest = sorted(zip(words, effects, strict=True), key=lambda driver: -abs(driver[1]))[:3]
        return cls(
            tuple((said, round(effect, 2)) for said, effect in strongest if abs(effect) >= _NOTABLE_EFFECT),
            plausible_range,
        )


@dataclass(frozen=True)
class DemoScan:
    volume: Volume
    identity: Identity
    marks: tuple[Mark, ...] = ()
    patient_answers: Mapping[str, str] = field(default_factory=dict)


class Task(Protocol):
    name: str
    wording: Wording
    modality: str
    procedure: Code
    label_words: Mapping[str, Call]
    fact_columns: tuple[str, ...]
    """Cohort columns that may stand in for an image."""
    needs_mark: bool
    """True where the reader points at each lesion; False where a scan is one finding, outlined unasked."""
    uses_age_and_sex: bool
    field_mm: float
    """A scan that is larger than this opens zoomed in to it."""
    default_axis: int
    """The axis of the upright volume that the first view looks along."""

    def check(self, volume: Volume) -> tuple[str, ...]:
        """Raises CannotAssess for the wrong kind of scan. Returns notices about one that is usable but not ideal."""

    def series_rank(self, summary: SeriesSummary) -> tuple[float, ...]:
        """Of a study's assessable series, the one with the highest rank opens."""

    def window_presets(self, volume: Volume) -> Sequence[WindowPreset]:
        """Four presets, the default first."""

    def opacities(self, volume: Volume) -> Volume:
        """A coarse uint8 copy for the 3D view: 0 is clear, and 255 is what should stand out most."""

    def demo_scans(self) -> Sequence[DemoScan]:
        """Scans of no real person."""

    def outline_network(self) -> "nn.Module": ...

    def outline(self, volume: Volume, mark: Mark | None, network: "nn.Module") -> Sample: ...

    def sample_from_mask(self, volume: Volume, mask: Volume) -> Sample:
        """A sample from an outline that was made elsewhere."""

    def measure(self, sample: Sample) -> Measurements: ...

    def facts_for_table(self, measurements: Measurements) -> Mapping[str, float]:
        """The `fact_columns` of an exported finding, or none of them."""

    def regions(self, chart: Chart, finding: Finding) -> tuple[Region, ...]:
        """For DICOM SEG and SR: one for each label of the finding's mask."""

    def label_for_segment(self, terms: SegmentTerms) -> int:
        """The mask label that another program's segment stands for, or 0 where it is of no concern."""

    def architecture_from_scratch(self, with_images: bool) -> str:
        """The network to train from nothing, given whether the labelled cases have images."""

    def call_network(self, architecture: str) -> "ScoreNetwork": ...

    def call_inputs(self, sample: Sample, architecture: str) -> Mapping[str, Array]:
        """One case's inputs, without a batch axis. Raises NoCall where the model must stay silent."""

    def explain(self, network: "ScoreNetwork", inputs: "Inputs") -> Explanation: ...

    def align(self, fixed: Volume, moving: Volume) -> Alignment: ...

    def find_again(self, known: Sample, volume: Volume, alignment: Alignment, network: "nn.Module") -> Sighting:
        """Looks in `volume` for a lesion from another visit. `alignment` maps that visit into `volume`."""

    def assess(self, chart: Chart, study: Study) -> ExamAssessment:
        """Measurements, change and guideline advice for one visit. A pure function of the chart."""
