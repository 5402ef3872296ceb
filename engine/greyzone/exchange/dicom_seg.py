"""Writes a report's outlines as DICOM Segmentations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code as DicomCode

from greyzone.domain.coding import Code, Region
from greyzone.domain.errors import Refusal
from greyzone.domain.reports import Report, ReportedFinding
from greyzone.exchange.dicom_sources import SourceSeries
from greyzone.exchange.uids import derived_uid
from greyzone.imaging.geometry import Array, Box
from greyzone.imaging.masks import mask_on
from greyzone.imaging.volume import Volume
from greyzone.tasks.sample import Sample

UTF_8 = "ISO_IR 192"
_FIRST_SERIES_NUMBER = 9100
_MOST_SEGMENTS = 255
_ARTIFICIAL_INTELLIGENCE = DicomCode("123110", "DCM", "Artificial Intelligence")


@dataclass(frozen=True)
class Segment:
    finding: ReportedFinding
    region: Region
    box: Box
    """Of the series' volume."""
    inside: Array

    @property
    def tracking_uid(self) -> str:
        return derived_uid(self.finding.tracking_uid, self.region.label)


@dataclass(frozen=True)
class Segmentation:
    dataset: Dataset
    segments: Sequence[Segment]
    """In order of segment number."""
    images: Sequence[Dataset]


def coded(code: Code) -> DicomCode:
    return DicomCode(*code)


def segmentations(
    report: Report, series_id: int, series: SourceSeries, sample_of: Callable[[int], Sample]
) -> Iterator[Segmentation]:
    """One for the series, and a further one wherever outlines overlap."""
    layers: list[tuple[Array, list[Segment]]] = []
    for finding in report.findings:
        if finding.series_id != series_id:
            continue
        for segment in _segments(finding, sample_of(finding.outline_id), series):
            free = (
                (labels, own)
                for labels, own in layers
                if len(own) < _MOST_SEGMENTS and not labels[segment.box][segment.inside].any()
            )
            if (layer := next(free, None)) is None:
                layers.append(layer := (np.zeros(series.geometry.shape, np.uint8), []))
            layer[1].append(segment)
            layer[0][segment.box][segment.inside] = len(layer[1])
    for place, (labels, segments) in enumerate(layers):
        yield _segmentation(report, derived_uid(report.uid, series_id, place), labels, segments, series)


def stamp(dataset: Dataset, report: Report) -> None:
    """With the time of signing in place of the present, the same report gives the same object."""
    signed = datetime.fromisoformat(report.signed_at).astimezone()
    for name in ("Content", "InstanceCreation", "Series"):
        setattr(dataset, f"{name}Date", signed.strftime("%Y%m%d"))
        setattr(dataset, f"{name}Time", signed.strftime("%H%M%S"))
    for element in dataset.iterall():
        if element.keyword in ("ContributionDateTime", "VerificationDateTime"):
            element.value = signed.strftime("%Y%m%d%H%M%S%z")
        elif element.keyword == "DimensionOrganizationUID":
            element.value = derived_uid(dataset.SOPInstanceUID, "dimensions")


def _segments(finding: ReportedFinding, sample: Sample, series: SourceSeries) -> Iterator[Segment]:
    corners = series.geometry.to_index(sample.image.geometry.corners_lps_mm)
    box = series.geometry.box_around(corners.min(axis=0), corners.max(axis=0))
    labels = mask_on(Volume(sample.mask, sample.image.geometry), series.geometry.cropped(box))
    return (Segment(finding, region, box, labels == region.label) for region in finding.regions)


def _segmentation(
    report: Report, uid: str, labels: Array, segments: list[Segment], series: SourceSeries
) -> Segmentation:
    spanned = {index for segment in segments for index in range(segment.box[0].start, segment.box[0].stop)}
    marked = {index for index in spanned if labels[index].any()}
    shown = [(frame, index) for frame, index in zip(series.frames, series.slices, strict=True) if index in marked]
    if not shown:
        raise Refusal(f"{segments[0].region.name} lies between the images of its series.")
    images = series.headers(list(dict.fromkeys(frame.source for frame, _ in shown)))
    pixels = labels[[index for _, index in shown]]
    if (count := shown[0][0].layout.pixels.frames) > 1:
        pixels, marked_pixels = np.zeros((count, *labels.shape[1:]), np.uint8), pixels
        pixels[[frame.index for frame, _ in shown]] = marked_pixels
    dataset = highdicom.seg.Segmentation(
        images,
        pixels,
        highdicom.seg.SegmentationTypeValues.BINARY,
        [_description(number, segment) for number, segment in enumerate(segments, start=1)],
        series_instance_uid=derived_uid(uid, "series"),
        series_number=_FIRST_SERIES_NUMBER + report.number,
        sop_instance_uid=uid,
        instance_number=1,
        manufacturer="Greyzone",
        manufacturer_model_name="Greyzone",
        software_versions=version("greyzone"),
        device_serial_number="0",
        content_label="GREYZONE",
        series_description=f"Greyzone outlines{f', addendum {report.number}' * bool(report.number)} (research)",
        specific_character_set=UTF_8,
    )
    # Stated, so that a reader of the SEG need not infer it from what may be a single frame.
    normal = np.cross(*(series.geometry.steps_lps_mm / series.geometry.spacing_mm[:, None])[1:])
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SpacingBetweenSlices = f"{abs(normal @ series.geometry.steps_lps_mm[0]):.6g}"
    measures.SliceThickness = measures.get("SliceThickness") or measures.SpacingBetweenSlices
    stamp(dataset, report)
    return Segmentation(dataset, segments, images)


def _description(number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    region = segment.region
    description = highdicom.seg.SegmentDescription(
        number,
        region.name,
        coded(region.category),
        coded(region.kind),
        highdicom.seg.SegmentAlgorithmTypeValues.SEMIAUTOMATIC,
        highdicom.AlgorithmIdentificationSequence("Greyzone", _ARTIFICIAL_INTELLIGENCE, version("greyzone")),
        tracking_uid=segment.tracking_uid,
        tracking_id=region.name,
        anatomic_regions=[coded(region.site)],
    )
    if region.side:
        side = highdicom.sr.CodedConcept.from_code(coded(region.side))
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
    return description
