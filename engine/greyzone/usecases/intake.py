"""Imports whatever the user gives: scans, cohort tables, or both."""

from collections.abc import Sequence
from pathlib import Path

from greyzone.cohorts.table import is_table
from greyzone.domain.errors import Refusal
from greyzone.tasks.protocol import Task
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.importing import ImportReport, import_scans
from greyzone.usecases.summaries import awaits_outline


def import_paths(
    desk: Desk,
    paths: Sequence[Path],
    task: Task | None,
    progress: Progress = no_progress,
    report: ImportReport | None = None,
) -> ImportReport:
    """Adds to `report`, where one is given."""
    report = report or ImportReport()
    import_scans(desk, [path for path in paths if not is_table(path)], task, report, progress)
    for table in filter(is_table, paths):
        from greyzone.usecases.cohort_import import import_cohort
        from greyzone.usecases.cohorts import task_for_table

        try:
            import_cohort(desk, table, task or task_for_table(table), report, progress)
        except Refusal as error:
            report.set_aside(str(table), str(error))
    return report


def analyse_unasked(desk: Desk, report: ImportReport, progress: Progress = no_progress) -> None:
    """Outlines the imported studies whose task needs no mark, so that the worklist is already flagged."""
    waiting = [
        (patient, study) for study, patient in report.studies.items() if awaits_outline(desk.chart(patient), study)
    ]
    for done, (patient_id, study_id) in enumerate(waiting):
        from greyzone.usecases.outlining import outline_unasked

        progress(done, len(waiting), "outlining")
        outline_unasked(desk, patient_id, study_id)
