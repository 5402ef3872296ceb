"""Small workspaces, made through the use cases."""

from greyzone.domain.marks import Mark
from greyzone.usecases import outlining
from greyzone.usecases.intake import import_paths
from greyzone.usecases.opening import OpenSeries, open_series
from greyzone.usecases.summaries import main_series
from support.dicom import write_volume


def add_study(desk, folder, volume, **tags):
    report = import_paths(desk, [write_volume(folder, volume, **tags)], None)
    ((study_id, patient_id),) = report.studies.items()
    chart = desk.chart(patient_id)
    series = main_series(chart, chart.study(study_id))
    return OpenSeries(patient_id, study_id, series.id, open_series(desk, series).upright())


def click(desk, opened, point):
    return outlining.mark(desk, opened, Mark(point))


def row_of(desk, opened):
    return next(row for row in desk.worklist() if row.study_id == opened.study_id)
