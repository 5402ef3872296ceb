"""Care of a workspace: backups, the removal of a patient, and the audit trail."""

from pathlib import Path

from greyzone.cohorts.cells import csv_bytes
from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.workspace import audit, backups, received, removal
from greyzone.workspace.audit import AuditLine as AuditLine
from greyzone.workspace.database import DATABASE_FILE


def is_workspace(folder: Path) -> bool:
    """An empty folder can become one."""
    return (folder / DATABASE_FILE).exists() or not any(folder.iterdir())


def back_up(desk: Desk, out: Path, progress: Progress = no_progress) -> None:
    if out.resolve().is_relative_to(desk.folder.resolve()):
        raise Refusal("A backup inside the workspace would be lost with it. Choose another place.")
    backups.back_up(desk.database, desk.folder, out, progress)
    desk.note("back up the workspace")


def restore(backup: Path, workspace: Path) -> None:
    backups.restore(backup, workspace)


def remove_patient(desk: Desk, patient_id: int) -> None:
    """With their samples, reports, cached voxels and the scans that came from an archive. Other files are not ours."""
    with desk.database.transaction():
        digests = [series.digest for study in desk.chart(patient_id).studies for series in study.series]
        removal.delete_rows(desk.database, patient_id)
        desk.note("remove a patient")
        # Before the commit, so that a crash cannot leave voxels that no row leads to.
        desk.cache.forget(digests)
    received.discard_unused(desk.database, desk.folder, list((desk.folder / received.FOLDER).glob("*")))
    if not removal.flush(desk.database):
        raise Refusal("The patient is removed, but traces stay on disk until every Greyzone window has been closed.")


def audit_trail(desk: Desk) -> list[AuditLine]:
    return audit.read_trail(desk.database)


def write_audit_trail(lines: list[AuditLine], out: Path) -> None:
    write_atomically(out, csv_bytes([AuditLine._fields, *lines]))
