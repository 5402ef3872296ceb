"""The brain task."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from greyzone.domain.assessment import ExamAssessment, WindowPreset
from greyzone.domain.calls import Call
from greyzone.domain.coding import Region, SegmentTerms
from greyzone.domain.errors import CannotAssess
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, Finding, Measurements, Presence, Study
from greyzone.domain.scans import Identity, SeriesSummary
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.volume import Volume
from greyzone.imaging.windowing import relative_presets
from greyzone.tasks.brain import LABEL_WORDS, coding, measures
from greyzone.tasks.brain.assessment import assess_exam
from greyzone.tasks.checks import check_basics, check_thickness, has_air_in_hu
from greyzone.tasks.protocol import DemoScan, Explanation, Sighting, Wording
from greyzone.tasks.sample import Sample

if TYPE_CHECKING:
    from torch import nn

    from greyzone.learning.scoring import Inputs, ScoreNetwork

THICKEST_SLICE_MM = 2.0
_FINE_VOXEL_MM = 1.5
_LONGEST_T1_ECHO_MS = 40
_OTHER_SEQUENCES = re.compile(
    r"flair|dark.?fluid|(?<![a-z0-9])(t2w?|pd|dwi|dti|adc|swi|tof|bold|asl|stir)(?![a-z0-9])", re.I
)
_AGENT = "(contrast|gado?|gd|ce|km)"
_ENHANCED = re.compile(rf"(\+ ?c|(?<![a-z])(t1c|post{_AGENT}?|{_AGENT}))(?![a-z])", re.I)
_UNENHANCED = re.compile(rf"(?<![a-z])((pre|without|w/?o)([ _-]*{_AGENT})?|non?[ _-]*{_AGENT}|native?)(?![a-z])", re.I)


class BrainTask:
    name = "brain"
    modality = "MR"
    procedure = coding.PROCEDURE
    label_words: Mapping[str, Call] = LABEL_WORDS
    fact_columns: tuple[str, ...] = ("left_mm3", "right_mm3", "icv_mm3")
    needs_mark = False
    uses_age_and_sex = True
    field_mm = 160.0
    default_axis = 1
    wording = Wording(
        title="Hippocampal atrophy",
        finding="head",
        series_rule="the unenhanced 3D T1",
        scope="Greyzone outlines both hippocampi of a T1 head by itself. It looks at nothing else in the brain.",
        report_scope="Only the hippocampi are assessed.",
        meaning="A pattern of hippocampal volume, not a diagnosis.",
        calls={
            Call.NEGATIVE: "typical for age",
            Call.UNSURE: "borderline, as in MCI",
            Call.POSITIVE: "Alzheimer-like atrophy pattern",
        },
    )

    def check(self, volume: Volume) -> tuple[str, ...]:
        check_basics(volume, self.modality, "an MRI of the head")
        how = volume.acquisition
        if not how.modality and has_air_in_hu(volume):
            raise CannotAssess("its values are Hounsfield units, so it is a CT, not an MRI of the head.")
        if _OTHER_SEQUENCES.search(how.description) or (how.echo_ms or 0) > _LONGEST_T1_ECHO_MS:
            raise CannotAssess("this series is not a 3D T1. Only an unenhanced T1 is measured.")
        # Some scanners copy the contrast agent onto every series of a study, so the description comes first.
        rest, denials = _UNENHANCED.subn(" ", how.description)
        if _ENHANCED.search(rest) or (how.contrast and not denials):
            raise CannotAssess("this series is contrast-enhanced. Only an unenhanced T1 is measured.")
        if not volume.sides_known:
            raise CannotAssess("the file does not state its orientation, so left cannot be told from right.")
        if (thickness := check_thickness(volume, THICKEST_SLICE_MM)) > _FINE_VOXEL_MM:
            return (f"The voxels are {thickness:.3g} mm. Volumes are less certain than at about 1 mm.",)
        return ()

    def series_rank(self, summary: SeriesSummary) -> tuple[float, ...]:
        reformat = bool(re.search(r"(?<![a-z])(mpr(?!age)|reformat|mip)", summary.acquisition.description, re.I))
        return summary.complete, not reformat, -round(max(summary.spacing_mm), 1), summary.images

    def window_presets(self, volume: Volume) -> Sequence[WindowPreset]:
        return relative_presets(volume)

    def opacities(self, volume: Volume) -> Volume:
        from greyzone.imaging.registration.levels import coarse

        head, window = coarse(volume, 2.0), relative_presets(volume)[0]
        faint = np.interp(head.voxels, (window.level - 0.3 * window.width, window.level + 0.3 * window.width), (0, 24))
        return Volume(faint.astype(np.uint8), head.geometry)

    def demo_scans(self) -> Sequence[DemoScan]:
        from greyzone.tasks.brain.template import USUAL_SCALE, template

        who = Identity(
            "DEMO-HEAD",
            "MNI152 template head",
            "",
            "M",
            72,
            "",
            "2026-03-02",
            "T1 average, with an example age and sex",
        )
        grid = template().geometry
        usual_size = Geometry.centred(grid.shape, (0, 0, 0), grid.steps_lps_mm * USUAL_SCALE)
        return [DemoScan(Volume(template().voxels, usual_size), who)]

    def outline_network(self) -> "nn.Module":
        from greyzone.tasks.brain.outliner import build_network

        return build_network()

    def outline(self, volume: Volume, mark: Mark | None, network: "nn.Module") -> Sample:
        from greyzone.tasks.brain.hippocampi import outline_head

        return outline_head(volume, network)

    def sample_from_mask(self, volume: Volume, mask: Volume) -> Sample:
        from greyzone.tasks.brain.hippocampi import sample_from_mask

        return sample_from_mask(volume.upright(), mask)

    def measure(self, sample: Sample) -> Measurements:
        return measures.measure(sample)

    def facts_for_table(self, measurements: Measurements) -> Mapping[str, float]:
        return measures.facts_for_table(measurements)

    def regions(self, chart: Chart, finding: Finding) -> tuple[Region, ...]:
        return coding.regions(finding)

    def label_for_segment(self, terms: SegmentTerms) -> int:
        return coding.label_for_segment(terms)

    def architecture_from_scratch(self, with_images: bool) -> str:
        return "regions" if with_images else "volumes"

    def call_network(self, architecture: str) -> "ScoreNetwork":
        from greyzone.tasks.brain.call_networks import RegionNetwork, VolumeNetwork

        return RegionNetwork() if architecture == "regions" else VolumeNetwork()

    def call_inputs(self, sample: Sample, architecture: str) -> Mapping[str, Array]:
        from greyzone.tasks.brain.call_networks import region_inputs

        return (
            {"regions": region_inputs(sample)}
            if architecture == "regions"
            else {"figures": measures.volume_inputs(sample)}
        )

    def explain(self, network: "ScoreNetwork", inputs: "Inputs") -> Explanation:
        from greyzone.tasks.brain.call_networks import explain

        return explain(network, inputs)

    def align(self, fixed: Volume, moving: Volume) -> Alignment:
        from greyzone.tasks.brain.locating import register_heads

        return register_heads(fixed.upright(), moving.upright())

    def find_again(self, known: Sample, volume: Volume, alignment: Alignment, network: "nn.Module") -> Sighting:
        return Sighting(Presence.SEEN, self.outline(volume, None, network))

    def assess(self, chart: Chart, study: Study) -> ExamAssessment:
        return assess_exam(chart, study)
