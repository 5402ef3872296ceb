"""Synthetic studies in a workspace, marked as a reader would."""

from greyzone.domain.marks import Mark
from greyzone.usecases import outlining
from greyzone.usecases.intake import import_paths
from greyzone.usecases.opening import OpenSeries, open_series
from greyzone.usecases.summaries import main_series
from support.dicom import write_volume
from support.scans import balls

LARGE, SMALL = (-12.0, -8.0, 8.0), (14.0, 10.0, -12.0)
NAME = "Ñúñez^Zoë=王^小明"
PATIENT = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": NAME, "PatientID": "MRN-4711", "PatientSex": "F"}
PATIENT |= {"PatientBirthDate": "19580317", "SliceThickness": 1.25}


def write_study(folder, date="20250310", large_mm=12, grid=None, **tags):
    volume = balls((LARGE, large_mm), (SMALL, 7), grid=grid, seed=int(date))
    return write_volume(folder, volume, **PATIENT | {"StudyDate": date} | tags)


def opened(desk, folder):
    ((study_id, patient_id),) = import_paths(desk, [folder], None).studies.items()
    chart = desk.chart(patient_id)
    series = main_series(chart, chart.study(study_id))
    return OpenSeries(patient_id, study_id, series.id, open_series(desk, series).upright())


def marked(desk, folder, points=(LARGE, SMALL)):
    study = opened(desk, folder)
    return study, [outlining.mark(desk, study, Mark(point, insist=True)) for point in points]
