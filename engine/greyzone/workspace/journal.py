"""Appends what readers and models say. Nothing here updates or deletes a row."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import REMOVED, Refusal
from greyzone.domain.records import Finding, LabelKind, Measurements, Presence, Score, Study, Verdict
from greyzone.models.cards import CallCard
from greyzone.tasks.sample import Sample
from greyzone.workspace.database import Database

STUDY_MOVED = "move a study between patients"


@dataclass(frozen=True)
class Reading:
    """A sample with all that was worked out from it."""

    sample: Sample
    measurements: Measurements
    model: CallCard
    score: Score | None
    no_call_reason: str = ""


class Action:
    """One step by one reader, undone as a whole. Use it inside a transaction."""

    def __init__(
        self, database: Database, patient_id: int | None, reader: str, description: str, *, undoable: bool
    ) -> None:
        self._database = database
        self._reader = reader
        self.id = _append_action(database, patient_id, reader, description, undoable=undoable)

    def add_finding(
        self, series_id: int, reading: Reading, cohort_id: str | None = None, columns: Mapping[str, str] | None = None
    ) -> tuple[int, int]:
        """Returns the ids of the finding and its outline."""
        finding_id = self._database.insert(
            "findings", series_id=series_id, cohort_id=cohort_id, cohort_columns=columns and json.dumps(dict(columns))
        )
        return finding_id, self.add_outline(finding_id, reading)

    def add_outline(self, finding_id: int, reading: Reading) -> int:
        sample = reading.sample
        centre = sample.centre_lps_mm.tolist() if sample.has_image else None
        outline_id = self._database.insert(
            "outlines",
            finding_id=finding_id,
            action_id=self.id,
            centre=centre and json.dumps(centre),
            image_number=centre and sample.image.image_number(centre),
            measurements=json.dumps(dict(reading.measurements), allow_nan=False),
        )
        self._database.insert("samples", outline_id=outline_id, content=sample.to_bytes())
        add_score(self._database, outline_id, reading.model, reading.score, reading.no_call_reason)
        return outline_id

    def delete_finding(self, finding_id: int) -> None:
        self._database.insert("outlines", finding_id=finding_id, action_id=self.id)

    def label(
        self, finding_id: int, outline_id: int, verdict: Verdict, kind: LabelKind, *, imported: bool = False
    ) -> None:
        seen = self._database.value(
            "SELECT 1 FROM calls_seen WHERE finding_id = ? AND reader = ?", finding_id, self._reader
        )
        self._database.insert(
            "labels",
            finding_id=finding_id,
            outline_id=outline_id,
            action_id=self.id,
            verdict=verdict,
            kind=kind,
            blind=not seen,
            imported=imported,
        )

    def answer(self, subject: Subject, subject_id: int, key: str, value: str) -> None:
        """A blank value withdraws the answer."""
        self._database.insert(
            "answers", action_id=self.id, subject=subject, subject_id=subject_id, key=key, value=value
        )

    def reopen(self, study: Study) -> None:
        """What the reader said of the study as a whole did not cover a finding that came later."""
        for key in ("clear", "reviewed"):
            if key in study.answers:
                self.answer(Subject.STUDY, study.id, key, "")

    def match(self, lesion_id: int, study_id: int, outcome: int | Presence, *, accepted: bool) -> None:
        """`outcome` is the finding that shows the lesion at that visit, or the reason why none does."""
        finding_id, presence = (None, outcome) if isinstance(outcome, Presence) else (outcome, Presence.SEEN)
        self._database.insert(
            "matches",
            action_id=self.id,
            lesion_id=lesion_id,
            study_id=study_id,
            finding_id=finding_id,
            presence=presence,
            accepted=accepted,
        )


def _append_action(database: Database, patient_id: int | None, reader: str, description: str, **more: Any) -> int:
    if patient_id is not None and not database.value("SELECT 1 FROM patients WHERE id = ?", patient_id):
        raise Refusal(REMOVED)
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return database.insert("actions", patient_id=patient_id, reader=reader, time=time, description=description, **more)


def undo_latest(database: Database, patient_id: int, reader: str) -> str | None:
    """Retracts this reader's latest step on this patient, and returns its description.

    Steps from before a study was moved are out of reach, since they may now concern another patient.
    """
    latest = (
        "SELECT * FROM live_actions WHERE patient_id = ? AND ((reader = ? AND undoable) OR description = ?) "
        "ORDER BY id DESC LIMIT 1"
    )
    for action in database.execute(latest, patient_id, reader, STUDY_MOVED).fetchall():
        if not action["undoable"]:
            break
        _append_action(database, patient_id, reader, "undo", undoable=False, retracts=action["id"])
        return action["description"]
    return None


def add_score(database: Database, outline_id: int, model: CallCard, score: Score | None, no_call_reason: str) -> None:
    if not database.value("SELECT 1 FROM models WHERE version = ?", model.version):
        database.insert("models", version=model.version, card=model.to_json())
    why = {"drivers": score.drivers, "plausible_range": score.plausible_range} if score else {"reason": no_call_reason}
    database.insert(
        "scores",
        outline_id=outline_id,
        model_version=model.version,
        value=score and score.value,
        explanation=json.dumps(why),
    )


def note_call_seen(database: Database, finding: Finding, reader: str) -> None:
    database.insert("calls_seen", on_conflict="IGNORE", finding_id=finding.id, reader=reader)


def sample_of(database: Database, outline_id: int) -> Sample:
    if (content := database.value("SELECT content FROM samples WHERE outline_id = ?", outline_id)) is None:
        raise Refusal(REMOVED)
    return Sample.from_bytes(content)
