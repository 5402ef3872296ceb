"""Reads all that the Review screen shows of a patient, off the window's thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from greyzone.domain.assessment import ExamAssessment
from greyzone.domain.records import Chart
from greyzone.imaging.volume import Volume
from greyzone.tasks.sample import Sample
from greyzone.usecases import viewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.summaries import assess
from greyzone_app.state.visit import Visit


@dataclass(frozen=True)
class Snapshot:
    chart: Chart
    exams: Mapping[int, ExamAssessment]
    """By study id."""
    samples: Mapping[int, Sample]
    """By outline id."""
    pictures: Mapping[Visit, tuple[Volume, dict[int, Volume]]]
    """Each loaded visit's volume and masks."""


def take_snapshot(desk: Desk, patient_id: int, visits: Sequence[Visit], known: Mapping[int, Sample]) -> Snapshot:
    chart = desk.chart(patient_id)
    exams = {study.id: assess(chart, study) for study in chart.studies}
    samples: dict[int, Sample] = {}
    pictures = {}
    for visit in visits:
        if (source := visit.source) is None:
            continue
        marked = [finding for finding in chart.findings_in(visit.study_id) if finding.centre_lps_mm]
        samples |= {f.outline_id: known.get(f.outline_id) or desk.sample(f.outline_id) for f in marked}
        volume = visit.volume or source
        own = [samples[finding.outline_id] for finding in marked if finding.series_id == visit.series_id]
        if own and own[0].image.geometry.offset_in(volume.geometry) is None:
            volume = viewing.along_sample(source, own[0])
        drawn = marked if not source.unmeasurable else []
        pictures[visit] = volume, {f.id: viewing.outline_on(samples[f.outline_id], volume.geometry) for f in drawn}
    return Snapshot(chart, exams, samples, pictures)
