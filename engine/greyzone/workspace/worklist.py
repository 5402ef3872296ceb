"""The stored worklist."""

from greyzone.domain.worklist import WorklistRow
from greyzone.workspace.database import Database


def write_row(database: Database, row: WorklistRow) -> None:
    database.insert("worklist", on_conflict="REPLACE", **row._asdict())


def read_rows(database: Database, patient_id: int | None = None) -> list[WorklistRow]:
    """Every row, or one patient's."""
    if patient_id is None:
        cursor = database.execute("SELECT * FROM worklist")
    else:
        own = "SELECT id FROM studies WHERE patient_id = ?"
        cursor = database.execute(f"SELECT * FROM worklist WHERE study_id IN ({own})", patient_id)
    return list(map(WorklistRow._make, cursor))
