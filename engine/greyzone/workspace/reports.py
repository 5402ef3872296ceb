"""Signed reports. A trigger in the schema refuses any change to one."""

from greyzone.domain.reports import Report
from greyzone.workspace.database import Database


def read_reports(database: Database, study_id: int) -> list[Report]:
    """The report, then its addenda."""
    rows = database.execute("SELECT content FROM reports WHERE study_id = ? ORDER BY number", study_id)
    return [Report.from_json(content) for (content,) in rows]


def add_report(database: Database, action_id: int, study_id: int, report: Report) -> None:
    database.insert("reports", action_id=action_id, study_id=study_id, number=report.number, content=report.to_json())


def workspace_key(database: Database) -> str:
    """Random, and kept through backups. It makes the workspace's UIDs its own."""
    return database.value("SELECT key FROM workspace")
