"""Fills a throwaway workspace with each task's demo scans, and runs the real models on them."""

from pathlib import Path

from greyzone.domain.assessment import Subject
from greyzone.domain.worklist import WorklistRow
from greyzone.imaging.sources import SourceFile
from greyzone.imaging.volume_files import write_nifti
from greyzone.tasks.registry import TASKS
from greyzone.usecases import outlining, reviewing
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.importing import file_volume
from greyzone.usecases.opening import OpenSeries
from greyzone.usecases.summaries import assess


def fill_with_demo(desk: Desk, progress: Progress = no_progress) -> WorklistRow:
    """Returns the study to open first."""
    marked = []
    for done, task in enumerate(TASKS.values()):
        progress(done, len(TASKS), f"the {task.name} demo")
        for number, scan in enumerate(task.demo_scans()):
            path = Path(desk.folder, f"synthetic-{task.name}-{number}.nii")
            write_nifti(scan.volume, path)
            filed = file_volume(desk, scan.volume, scan.identity, (SourceFile(str(path)),), task, synthetic=True)
            patient_id = filed.patient_id
            opened = OpenSeries(patient_id, filed.study_id, filed.series_id, scan.volume.upright())
            outlining.outline_unasked(desk, patient_id, filed.study_id)
            for mark in scan.marks:
                finding_id = outlining.mark(desk, opened, mark)
                chart = desk.chart(patient_id)
                proposals = assess(chart, chart.study(filed.study_id)).findings[finding_id].confirmable
                reviewing.answer(desk, patient_id, Subject.FINDING, finding_id, proposals)
                marked.append(filed.study_id)
            if scan.patient_answers:
                reviewing.answer(desk, patient_id, Subject.PATIENT, patient_id, scan.patient_answers)
    return next(row for row in desk.worklist() if row.study_id == marked[0])
