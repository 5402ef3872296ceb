"""The lung task."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from greyzone.domain.assessment import ExamAssessment, WindowPreset
from greyzone.domain.calls import Call
from greyzone.domain.coding import Region, SegmentTerms
from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, Finding, Measurements, Study
from greyzone.domain.scans import SeriesSummary
from greyzone.domain.visits import slice_mm
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone.imaging.windowing import relative_presets
from greyzone.tasks.checks import check_basics, check_thickness, has_air_in_hu
from greyzone.tasks.lung import LABEL_WORDS, THIN_SLICE_MM, coding
from greyzone.tasks.lung.assessment import assess_exam
from greyzone.tasks.protocol import DemoScan, Explanation, Sighting, Wording
from greyzone.tasks.sample import Sample

if TYPE_CHECKING:
    from torch import nn

    from greyzone.learning.scoring import Inputs, ScoreNetwork

THICKEST_SLICE_MM = 5.0
_OTHER_BODY_PARTS = ("HEAD", "BRAIN", "SKULL", "SINUS", "PELVIS", "KNEE", "HIP", "FOOT", "HAND", "EXTREMITY")
_PRESETS = (
    WindowPreset("Lung", -600, 1500),
    WindowPreset("Soft tissue", 40, 400),
    WindowPreset("Bone", 400, 1800),
    WindowPreset("Ground glass", -700, 700),
)


class LungTask:
    name = "lung"
    modality = "CT"
    procedure = coding.PROCEDURE
    label_words: Mapping[str, Call] = LABEL_WORDS
    fact_columns: tuple[str, ...] = ()
    needs_mark = True
    uses_age_and_sex = False
    field_mm = 500.0
    default_axis = 0
    wording = Wording(
        title="Lung nodules",
        finding="nodule",
        series_rule="the thinnest complete axial CT",
        scope="Click a nodule, or drag across it. Greyzone assesses the nodules you mark, and searches for no others.",
        report_scope="Only the nodules that were marked are assessed; Greyzone searches for no others.",
        meaning="How radiologists would rate it from this one scan. Not a probability of cancer.",
        calls={Call.NEGATIVE: "looks benign", Call.UNSURE: "indeterminate", Call.POSITIVE: "looks suspicious"},
    )

    def check(self, volume: Volume) -> tuple[str, ...]:
        check_basics(volume, self.modality, "a chest CT")
        if (part := volume.acquisition.body_part.upper()) in _OTHER_BODY_PARTS:
            raise CannotAssess(f"this is a CT of the {part.lower()}, not of the chest.")
        if not has_air_in_hu(volume):
            raise CannotAssess("its values show no lung or air, so it is not a chest CT in Hounsfield units.")
        if (thickness_mm := check_thickness(volume, THICKEST_SLICE_MM)) > THIN_SLICE_MM * 1.01:
            return (f"Slices of {thickness_mm:.3g} mm: small nodules measure best at {THIN_SLICE_MM} mm or less.",)
        return ()

    def series_rank(self, summary: SeriesSummary) -> tuple[float, ...]:
        projection = "MIP" in summary.acquisition.description.upper()
        # A few thin slices through one nodule are not the study's main series.
        whole = summary.images * summary.spacing_mm[0] > 100
        return (
            not projection,
            summary.plane == "axial",
            whole,
            summary.complete,
            -round(slice_mm(summary), 2),
            summary.images,
        )

    def window_presets(self, volume: Volume) -> Sequence[WindowPreset]:
        return _PRESETS if has_air_in_hu(volume) else relative_presets(volume)

    def opacities(self, volume: Volume) -> Volume:
        from greyzone.tasks.lung.lungs import vessels_and_bones

        return vessels_and_bones(volume)

    def demo_scans(self) -> Sequence[DemoScan]:
        from greyzone.tasks.lung.phantom import demo_visits

        return demo_visits()

    def outline_network(self) -> "nn.Module":
        from greyzone.tasks.lung.outliner import build_network

        return build_network()

    def outline(self, volume: Volume, mark: Mark | None, network: "nn.Module") -> Sample:
        from greyzone.tasks.lung.outliner import outline_nodule, sample_around

        if mark is None:
            raise Refusal("Greyzone does not search for nodules. Give the point of the one to assess.")
        return sample_around(volume, outline_nodule(volume, mark, network).mask)

    def sample_from_mask(self, volume: Volume, mask: Volume) -> Sample:
        from greyzone.tasks.lung.outliner import sample_around

        labels = np.unique(mask.voxels[mask.voxels != 0])
        if len(labels) > 1:
            raise Refusal(f"The mask has {len(labels)} different values besides 0. Give one nodule in each mask.")
        return sample_around(volume, Volume((mask.voxels != 0).astype(np.uint8), mask.geometry))

    def measure(self, sample: Sample) -> Measurements:
        from greyzone.tasks.lung.measures import measure

        return measure(sample)

    def facts_for_table(self, measurements: Measurements) -> Mapping[str, float]:
        return {}

    def regions(self, chart: Chart, finding: Finding) -> tuple[Region, ...]:
        return coding.regions(chart, finding)

    def label_for_segment(self, terms: SegmentTerms) -> int:
        return coding.label_for_segment(terms)

    def architecture_from_scratch(self, with_images: bool) -> str:
        return "compact"

    def call_network(self, architecture: str) -> "ScoreNetwork":
        from greyzone.tasks.lung.call_network import NoduleNetwork

        return NoduleNetwork(architecture)

    def call_inputs(self, sample: Sample, architecture: str) -> Mapping[str, Array]:
        from greyzone.tasks.lung.features import call_inputs

        return call_inputs(sample, architecture)

    def explain(self, network: "ScoreNetwork", inputs: "Inputs") -> Explanation:
        from greyzone.tasks.lung.call_network import explain

        return explain(network, inputs)

    def align(self, fixed: Volume, moving: Volume) -> Alignment:
        from greyzone.tasks.lung.registration import register_chests

        return register_chests(fixed, moving)

    def find_again(self, known: Sample, volume: Volume, alignment: Alignment, network: "nn.Module") -> Sighting:
        from greyzone.tasks.lung.tracking import find_again

        return find_again(known, volume, alignment, network)

    def assess(self, chart: Chart, study: Study) -> ExamAssessment:
        return assess_exam(chart, study)
