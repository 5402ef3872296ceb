"""A study's signed reports as DICOM SEG and SR."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from greyzone.domain.errors import Refusal
from greyzone.domain.files import drafted
from greyzone.domain.records import Series
from greyzone.exchange.dicom_seg import segmentations
from greyzone.exchange.dicom_sources import SourceSeries
from greyzone.exchange.dicom_sr import structured_report
from greyzone.imaging.reading import find_series
from greyzone.usecases.desk import Desk
from greyzone.usecases.opening import open_series
from greyzone.usecases.summaries import main_series
from greyzone.workspace import catalogue, reports


def dicom_objects(desk: Desk, study_id: int) -> list[Dataset]:
    """For the report and each addendum: its segmentations, then the SR that refers to them."""
    if not (signed := reports.read_reports(desk.database, study_id)):
        raise Refusal("Only a signed report is written as DICOM. Sign it first.")
    chart = desk.chart(catalogue.patient_of(desk.database, study_id))
    study, datasets = chart.study(study_id), []
    for previous, report in zip([None, *signed], signed, strict=False):
        series_ids = [finding.series_id for finding in report.findings] or [main_series(chart, study).id]
        sources = {own: _source(desk, study.series_by_id(own)) for own in dict.fromkeys(series_ids)}
        try:
            outlines = [
                own for key, source in sources.items() for own in segmentations(report, key, source, desk.sample)
            ]
            first = sources[series_ids[0]]
            images = [image for own in outlines for image in own.images] or first.headers([first.frames[0].source])
            datasets += [*(own.dataset for own in outlines), structured_report(report, previous, outlines, images)]
        except (AttributeError, ValueError, TypeError) as error:
            raise Refusal(f"The scan's DICOM headers cannot be referred to: {error}") from error
    return datasets


def write_dicom(datasets: Sequence[Dataset], folder: Path) -> list[Path]:
    paths = [folder / f"{dataset.Modality}-{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        with drafted(path) as draft:
            dataset.save_as(draft, enforce_file_format=True)
    return paths


def _source(desk: Desk, series: Series) -> SourceSeries:
    volume = open_series(desk, series)
    stacks = [found for found in find_series(catalogue.source_of(desk.database, series.id).files, []) if found.frames]
    if not stacks or volume.unmeasurable:
        raise Refusal("SEG and SR refer to DICOM images with a position, and this scan has none. Use the PDF.")
    # One multi-frame file can hold several stacks.
    stack = stacks[0] if len(stacks) == 1 else next(own for own in stacks if own.read([]).digest() == series.digest)
    return SourceSeries(stack.frames, volume.geometry)
