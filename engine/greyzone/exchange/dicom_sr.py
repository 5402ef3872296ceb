"""Writes a signed report as a DICOM TID 1500 measurement report."""

from collections.abc import Sequence
from importlib.metadata import version

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code as DicomCode

from greyzone.domain.coding import VOLUME, own_code
from greyzone.domain.reports import Report
from greyzone.exchange.dicom_seg import UTF_8, Segment, Segmentation, coded, stamp
from greyzone.exchange.report_text import report_text
from greyzone.exchange.uids import derived_uid

_FIRST_SERIES_NUMBER = 9200
_LONGEST_NAME = 64
_PERSON, _DEVICE = sr.CodedConcept("121006", "DCM", "Person"), sr.CodedConcept("121007", "DCM", "Device")
_VOXEL_SUM = DicomCode("126030", "DCM", "Sum of segmented voxel volumes")
_COMMENT = DicomCode("121106", "DCM", "Comment")
_EVALUATIONS = DicomCode("C0034375", "UMLS", "Qualitative Evaluations")
_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def structured_report(
    report: Report, previous: Report | None, segmentations: Sequence[Segmentation], images: Sequence[Dataset]
) -> Dataset:
    """`images` are the study's own, and there is at least one."""
    # A caret would split the name into parts, and a backslash into several names.
    signer = report.signer.translate(str.maketrans("^\\=", "   "))[: _LONGEST_NAME - 1] + "^"
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("Greyzone"), "Greyzone", model_name=version("greyzone"))
    observers = sr.ObservationContext(
        sr.ObserverContext(_PERSON, sr.PersonObserverIdentifyingAttributes(signer)), sr.ObserverContext(_DEVICE, device)
    )
    groups = [
        _group(report, own, number, segment)
        for own in segmentations
        for number, segment in enumerate(own.segments, start=1)
    ]
    content = sr.MeasurementReport(observers, coded(report.procedure), groups or [_nothing_marked(report)])[0]
    summary = sr.ContainerContentItem(_EVALUATIONS, relationship_type=_CONTAINS)
    texts = {coded(own_code("CATEGORY", "Guideline category")): report.category, _COMMENT: report_text([report])}
    summary.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, text.replace("\n", "\r\n"), _CONTAINS) for name, text in texts.items() if text]
    )
    content.ContentSequence.append(summary)
    dataset = sr.Comprehensive3DSR(
        [*images, *(own.dataset for own in segmentations)],
        content,
        series_instance_uid=derived_uid(report.uid, "series"),
        series_number=_FIRST_SERIES_NUMBER + report.number,
        sop_instance_uid=report.uid,
        instance_number=1,
        manufacturer="Greyzone",
        is_complete=True,
        is_final=True,
        is_verified=True,
        verifying_observer_name=signer,
        verifying_organization="Not stated",
        previous_versions=[_reference(previous, images[0])] if previous else None,
        series_description=f"Greyzone {f'addendum {report.number}' if report.number else 'report'} (research)",
        specific_character_set=UTF_8,
    )
    stamp(dataset, report)
    return dataset


def _group(
    report: Report, segmentation: Segmentation, number: int, segment: Segment
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    finding, region, dataset = segment.finding, segment.region, segmentation.dataset
    source = sr.SourceSeriesForSegmentation(segmentation.images[0].SeriesInstanceUID)
    measurements = [
        sr.Measurement(
            coded(own.name),
            round(float(own.value), 1),
            coded(own.unit),
            derivation=coded(own.derivation) if own.derivation else None,
            method=_VOXEL_SUM if own.name == VOLUME else None,
        )
        for own in region.quantities
    ]
    verdicts = {own_code("LABEL", "Reader's label"): finding.label, own_code("CALL", "Model's call"): finding.call}
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(segment.tracking_uid, region.name),
        referenced_segment=sr.ReferencedSegment(
            dataset.SOPClassUID, dataset.SOPInstanceUID, number, source_series=source
        ),
        time_point_context=sr.TimePointContext(report.study_date or "Undated", time_point_order=report.visit_number),
        finding_type=coded(region.kind),
        algorithm_id=sr.AlgorithmIdentification("Greyzone", finding.model_version or "none", [report.strategy]),
        finding_sites=[sr.FindingSite(coded(region.site), coded(region.side) if region.side else None)],
        measurements=measurements,
        qualitative_evaluations=[
            sr.QualitativeEvaluation(coded(name), coded(own_code(word.upper(), word)))
            for name, word in verdicts.items()
            if word
        ],
    )


def _nothing_marked(report: Report) -> sr.MeasurementsAndQualitativeEvaluations:
    """The template needs one group."""
    stated = sr.QualitativeEvaluation(
        coded(own_code("LABEL", "Reader's label")), coded(own_code("CLEAR", "No findings"))
    )
    identifier = sr.TrackingIdentifier(derived_uid(report.uid, "study"), "Whole study")
    return sr.MeasurementsAndQualitativeEvaluations(identifier, qualitative_evaluations=[stated])


def _reference(report: Report, image: Dataset) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID, reference.SeriesInstanceUID = image.StudyInstanceUID, derived_uid(report.uid, "series")
    reference.SOPClassUID, reference.SOPInstanceUID = "1.2.840.10008.5.1.4.1.1.88.34", report.uid
    return reference
