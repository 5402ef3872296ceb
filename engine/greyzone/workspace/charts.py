"""Folds a patient's append-only rows into their present state."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import REMOVED, Refusal
from greyzone.domain.records import (
    Absence,
    Chart,
    Finding,
    Label,
    LabelKind,
    Patient,
    Presence,
    Score,
    Series,
    Study,
    Verdict,
)
from greyzone.domain.scans import Acquisition, SeriesSummary
from greyzone.domain.visits import years_between
from greyzone.models.cards import CallCard
from greyzone.workspace.database import Database

_OF_PATIENT = "JOIN series s ON s.id = f.series_id JOIN studies t ON t.id = s.study_id WHERE t.patient_id = ?"


def read_chart(database: Database, patient_id: int) -> Chart:
    with database.transaction(writing=False):
        row = database.execute("SELECT * FROM patients WHERE id = ?", patient_id).fetchone()
        if row is None:
            raise Refusal(REMOVED)
        answers = _answers(database, Subject.PATIENT, patient_id)
        external_id, name, sex = (answers.get(key, row[key]) for key in ("external_id", "name", "sex"))
        patient = Patient(patient_id, external_id, name, row["birth_date"], sex, answers)
        rows = database.execute("SELECT * FROM studies WHERE patient_id = ?", patient_id).fetchall()
        studies = sorted((_study(database, row, patient) for row in rows), key=lambda study: (study.date, study.id))
        matches = database.execute(
            "SELECT m.* FROM matches m JOIN live_actions a ON a.id = m.action_id JOIN studies t ON t.id = m.study_id "
            "WHERE t.patient_id = ? ORDER BY m.id",
            patient_id,
        ).fetchall()
        findings = _findings(database, patient_id, {m["finding_id"]: m for m in matches if m["finding_id"]})
    latest = {(match["lesion_id"], match["study_id"]): match for match in matches}
    shown = {(finding.lesion_id, finding.study_id) for finding in findings}
    absences = {
        place: Absence(Presence.UNMATCHED if m["finding_id"] else Presence(m["presence"]), not m["accepted"])
        for place, m in latest.items()
        if place not in shown
    }
    return Chart(patient, tuple(studies), findings, absences)


def number_new_lesions(database: Database, chart: Chart) -> bool:
    """Gives the patient's next numbers to lesions that have none. Returns whether there were any."""
    unnumbered = list(dict.fromkeys(finding.lesion_id for finding in chart.findings if not finding.number))
    for lesion_id in unnumbered:
        last = database.value("SELECT MAX(number) FROM lesion_numbers WHERE patient_id = ?", chart.patient.id)
        database.insert("lesion_numbers", patient_id=chart.patient.id, lesion_id=lesion_id, number=(last or 0) + 1)
    return bool(unnumbered)


class CohortFinding(NamedTuple):
    finding_id: int
    series_id: int
    cohort_id: str
    columns: dict[str, str]


def cohort_findings(database: Database, patient_id: int) -> list[CohortFinding]:
    rows = database.execute(f"SELECT f.* FROM findings f {_OF_PATIENT} AND cohort_id IS NOT NULL", patient_id)
    return [CohortFinding(r["id"], r["series_id"], r["cohort_id"], json.loads(r["cohort_columns"])) for r in rows]


def _answers(database: Database, subject: Subject, subject_id: int) -> dict[str, str]:
    rows = database.execute(
        "SELECT key, value FROM answers x JOIN live_actions a ON a.id = x.action_id "
        "WHERE subject = ? AND subject_id = ? ORDER BY x.id",
        subject,
        subject_id,
    )
    return {key: value for key, value in dict(rows.fetchall()).items() if value}


def _study(database: Database, row: sqlite3.Row, patient: Patient) -> Study:
    answers = _answers(database, Subject.STUDY, row["id"])
    series = database.execute(
        "SELECT id, digest, summary, refusals FROM series WHERE study_id = ? ORDER BY id", row["id"]
    )
    study = Study(
        id=row["id"],
        task=row["task"],
        date=answers.get("date", row["date"]),
        description=row["description"],
        age_years=float(answers["age"]) if "age" in answers else row["age_years"],
        site=row["site"],
        synthetic=bool(row["synthetic"]),
        series=tuple(Series(s["id"], s["digest"], _summary(s["summary"]), json.loads(s["refusals"])) for s in series),
        answers=answers,
    )
    if study.age_years is None and "" < patient.birth_date < study.date:
        born, scanned = date.fromisoformat(patient.birth_date), date.fromisoformat(study.date)
        return replace(study, age_years=round(years_between(born, scanned), 1))
    return study


def _summary(stored: str) -> SeriesSummary:
    fields = json.loads(stored)
    return SeriesSummary(
        **fields | {"acquisition": Acquisition(**fields["acquisition"]), "spacing_mm": tuple(fields["spacing_mm"])}
    )


def _findings(database: Database, patient_id: int, matches: dict[int, sqlite3.Row]) -> tuple[Finding, ...]:
    outlines = database.execute(
        "SELECT o.*, f.series_id, s.study_id, a.undoable FROM outlines o JOIN live_actions a ON a.id = o.action_id "
        f"JOIN findings f ON f.id = o.finding_id {_OF_PATIENT} ORDER BY o.id",
        patient_id,
    )
    numbers = dict(database.execute("SELECT lesion_id, number FROM lesion_numbers WHERE patient_id = ?", patient_id))
    labels = _labels(database, patient_id)
    findings, wanted = [], set()
    for finding_id, outline in sorted({outline["finding_id"]: outline for outline in outlines}.items()):
        if outline["measurements"] is None:
            continue
        match = matches.get(finding_id)
        lesion_id = match["lesion_id"] if match else finding_id
        score, no_call_reason = _score(database, outline["id"])
        finding = Finding(
            id=finding_id,
            study_id=outline["study_id"],
            series_id=outline["series_id"],
            lesion_id=lesion_id,
            number=numbers.get(lesion_id, 0),
            outline_id=outline["id"],
            centre_lps_mm=outline["centre"] and tuple(json.loads(outline["centre"])),
            image_number=outline["image_number"],
            measurements=json.loads(outline["measurements"]),
            score=score,
            no_call_reason=no_call_reason,
            provisional=match is not None and not match["accepted"],
            labels=tuple(labels[finding_id].values()),
            answers=_answers(database, Subject.FINDING, finding_id),
        )
        findings.append(finding)
        if finding.labels or outline["undoable"] or not (finding.provisional and "tracked" in finding.answers):
            wanted.add(lesion_id)
    # A match that no reader has touched goes when the mark that led to it is deleted or undone.
    return tuple(finding for finding in findings if finding.lesion_id in wanted)


def _labels(database: Database, patient_id: int) -> dict[int, dict[str | None, Label]]:
    rows = database.execute(
        "SELECT l.*, a.reader, a.time FROM labels l JOIN live_actions a ON a.id = l.action_id "
        f"JOIN findings f ON f.id = l.finding_id {_OF_PATIENT} ORDER BY l.id",
        patient_id,
    )
    labels: dict[int, dict[str | None, Label]] = defaultdict(dict)
    for row in rows:
        kind = LabelKind(row["kind"])
        author = row["reader"] if kind is LabelKind.OPINION else None
        labels[row["finding_id"]].pop(author, None)
        labels[row["finding_id"]][author] = Label(
            Verdict(row["verdict"]), kind, row["reader"], row["time"], bool(row["blind"]), bool(row["imported"])
        )
    return labels


def _score(database: Database, outline_id: int) -> tuple[Score | None, str]:
    row = database.execute(
        "SELECT * FROM scores JOIN models ON version = model_version WHERE outline_id = ? ORDER BY id DESC LIMIT 1",
        outline_id,
    ).fetchone()
    why = json.loads(row["explanation"])
    if row["value"] is None:
        return None, why["reason"]
    drivers = tuple((words, effect) for words, effect in why["drivers"])
    plausible = why["plausible_range"] and tuple(why["plausible_range"])
    card = _card(row["card"])
    return Score(row["value"], card.version, card.cutoffs, drivers, plausible, card.validated), ""


_card = lru_cache(CallCard.from_json)
