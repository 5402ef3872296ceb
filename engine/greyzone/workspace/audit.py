"""Who did what, and when."""

from typing import NamedTuple

from greyzone.workspace.database import Database


class AuditLine(NamedTuple):
    time: str
    reader: str
    patient: str
    """The id from the scans. Blank for the whole workspace, and once a patient is removed."""
    action: str
    detail: str
    undone: bool

    @property
    def sentence(self) -> str:
        return "  ".join(
            filter(None, (self.time, self.reader, self.patient, self.action, self.detail, "(undone)" * self.undone))
        )


_TRAIL = """
SELECT a.time, a.reader, COALESCE(NULLIF(p.external_id, ''), p.name, ''), a.description,
    COALESCE(
        'finding ' || l.finding_id || ': ' || l.verdict || ', ' || l.kind
            || CASE WHEN l.imported THEN ', imported' WHEN l.blind THEN ', blind' ELSE ', call in view' END,
        'study ' || r.study_id,
        v.task || ' model: ' || v.version,
        undid.description,
        ''
    ),
    EXISTS (SELECT 1 FROM actions later WHERE later.retracts = a.id)
FROM actions a
LEFT JOIN patients p ON p.id = a.patient_id
LEFT JOIN labels l ON l.action_id = a.id
LEFT JOIN reports r ON r.action_id = a.id
LEFT JOIN activations v ON v.action_id = a.id
LEFT JOIN actions undid ON undid.id = a.retracts
ORDER BY a.id
"""


def read_trail(database: Database) -> list[AuditLine]:
    """Oldest first."""
    return [AuditLine._make((*row[:-1], bool(row[-1]))) for row in database.execute(_TRAIL)]
