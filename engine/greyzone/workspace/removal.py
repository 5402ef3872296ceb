"""Removes a patient: the only deletion that a workspace knows."""

from greyzone.workspace.database import Database

_STUDIES = "SELECT id FROM studies WHERE patient_id = ?"
_FINDINGS = f"SELECT findings.id FROM findings JOIN series ON series.id = series_id WHERE study_id IN ({_STUDIES})"


def delete_rows(database: Database, patient_id: int) -> None:
    """Inside a transaction. The audit trail keeps its lines, with no patient on them."""
    # A study that was linked here leaves behind the record that it was imported under, with its name.
    others = "SELECT imported_patient_id FROM studies WHERE patient_id = ?"
    records = {patient_id, *(row[0] for row in database.execute(others, patient_id))}
    for subject, ids in (("study", _STUDIES), ("finding", _FINDINGS)):
        database.execute(f"DELETE FROM answers WHERE subject = ? AND subject_id IN ({ids})", subject, patient_id)
    database.execute("DELETE FROM studies WHERE patient_id = ?", patient_id)
    database.execute("UPDATE studies SET imported_patient_id = patient_id WHERE imported_patient_id = ?", patient_id)
    for record in records:
        if not database.value("SELECT 1 FROM studies WHERE ? IN (patient_id, imported_patient_id)", record):
            database.execute("DELETE FROM answers WHERE subject = 'patient' AND subject_id = ?", record)
            database.execute("UPDATE actions SET patient_id = NULL WHERE patient_id = ?", record)
            database.execute("DELETE FROM patients WHERE id = ?", record)


def flush(database: Database) -> bool:
    """Empties the write-ahead log, which still holds the old pages. False where a reader stood in the way."""
    return not database.value("PRAGMA wal_checkpoint(TRUNCATE)")
