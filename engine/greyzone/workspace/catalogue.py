"""Files imported series under their patients and studies."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from greyzone.domain.errors import REMOVED, Refusal
from greyzone.domain.scans import Identity, SeriesSummary
from greyzone.imaging.sources import SourceFile
from greyzone.workspace.database import Database

FOLDS = 5
_PLACEHOLDER_ID = re.compile(
    r"(anon\w*|unknown|none|null|n/?a|no_? ?id|patient_? ?(id)?|removed|test|[0x*_?. -]*)", re.I
)
_STUDY_WITH_IMAGES = (
    "SELECT study_id FROM series JOIN studies ON studies.id = study_id "
    "JOIN patients ON patients.id = imported_patient_id WHERE digest = ? AND external_id = ?"
)
_NUMBERED_PSEUDONYM = re.compile(r"anon\D*\d+", re.I)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a series came from, and how its files looked then."""

    files: tuple[SourceFile, ...]
    stamp: list[list[int]]

    def to_json(self) -> str:
        return json.dumps({"files": [[file.path, file.member] for file in self.files], "stamp": self.stamp})


@dataclass(frozen=True, slots=True)
class Entry:
    identity: Identity
    digest: str
    summary: SeriesSummary
    refusals: Mapping[str, str]
    source: Source
    task: str
    site: str = ""
    synthetic: bool = False
    id_is_trusted: bool = False
    """A cohort table means its ids, even one that would be a placeholder in DICOM."""


@dataclass(frozen=True, slots=True)
class Filed:
    patient_id: int
    study_id: int
    series_id: int
    is_new: bool
    also_under_another_patient: bool


def file_series(database: Database, entry: Entry) -> Filed:
    """A series that is already here is not added again, but follows its files to where they are now."""
    who = entry.identity
    key = json.dumps([who.study_uid or entry.digest, who.patient_id, who.birth_date, who.sex])
    study_id = database.value("SELECT id FROM studies WHERE key = ?", key)
    if study_id is None and entry.id_is_trusted:
        # A table may have gained or corrected the patient's sex since it was last imported.
        study_id = database.value(_STUDY_WITH_IMAGES, entry.digest, who.patient_id)
    if study_id is None:
        known = _known_patient(database, who) if entry.id_is_trusted or not is_placeholder(who.patient_id) else None
        patient_id = known or _new_patient(database, who, key)
        study_id = database.insert(
            "studies",
            key=key,
            patient_id=patient_id,
            imported_patient_id=patient_id,
            uid=who.study_uid,
            task=entry.task,
            date=who.study_date,
            description=who.study_description,
            age_years=who.age_years,
            site=entry.site or entry.summary.acquisition.manufacturer,
            synthetic=entry.synthetic,
        )
    patient_id = patient_of(database, study_id)
    series_id = database.value("SELECT id FROM series WHERE study_id = ? AND digest = ?", study_id, entry.digest)
    if not (is_new := series_id is None):
        set_source(database, series_id, entry.source)
    else:
        series_id = database.insert(
            "series",
            study_id=study_id,
            digest=entry.digest,
            summary=json.dumps(asdict(entry.summary)),
            refusals=json.dumps(dict(entry.refusals)),
            source=entry.source.to_json(),
        )
    twins = "SELECT 1 FROM series JOIN studies ON studies.id = study_id WHERE digest = ? AND patient_id != ?"
    return Filed(patient_id, study_id, series_id, is_new, bool(database.value(twins, entry.digest, patient_id)))


def is_placeholder(patient_id: str) -> bool:
    return bool(_PLACEHOLDER_ID.fullmatch(patient_id) and not _NUMBERED_PSEUDONYM.fullmatch(patient_id))


def _known_patient(database: Database, who: Identity) -> int | None:
    """Joins by id only where nothing else disagrees: a wrong prior is worse than a missing one."""

    def agree(first: str, second: str) -> bool:
        return not first or not second or first.casefold() == second.casefold()

    candidates = [
        row["id"]
        for row in database.execute("SELECT * FROM patients WHERE external_id = ?", who.patient_id)
        if agree(row["birth_date"], who.birth_date)
        and agree(row["sex"], who.sex)
        and (agree(row["name"], who.patient_name) or (row["birth_date"] and who.birth_date))
    ]
    if len(candidates) != 1:
        return None
    for column, value in (("name", who.patient_name), ("birth_date", who.birth_date), ("sex", who.sex)):
        database.execute(f"UPDATE patients SET {column} = ? WHERE id = ? AND {column} = ''", value, candidates[0])
    return candidates[0]


def _new_patient(database: Database, who: Identity, study_key: str) -> int:
    fold = int.from_bytes(hashlib.sha256((who.patient_id or study_key).encode()).digest()) % FOLDS
    return database.insert(
        "patients", external_id=who.patient_id, name=who.patient_name, birth_date=who.birth_date, sex=who.sex, fold=fold
    )


def patient_of(database: Database, study_id: int) -> int:
    if (patient_id := database.value("SELECT patient_id FROM studies WHERE id = ?", study_id)) is None:
        raise Refusal(REMOVED)
    return patient_id


def find_series(database: Database, study_uid: str, series_uids: Sequence[str]) -> tuple[int, int, int] | None:
    """The patient, study and series of the largest stack with one of these UIDs."""
    rows = database.execute(
        "SELECT patient_id, study_id, series.id, summary FROM series JOIN studies ON studies.id = study_id "
        "WHERE uid = ?",
        study_uid,
    )
    summaries = [(json.loads(row["summary"]), row) for row in rows]
    stacks = [(own["images"], *row[:3]) for own, row in summaries if own["acquisition"]["series_uid"] in series_uids]
    if len({stack[1] for stack in stacks}) > 1:
        raise Refusal("its scan is filed under more than one patient")
    return max(stacks)[1:] if stacks else None


def patients_with(database: Database, task: str) -> list[int]:
    return [
        row[0] for row in database.execute("SELECT DISTINCT patient_id FROM studies WHERE task = ? ORDER BY 1", task)
    ]


def folds(database: Database) -> dict[int, int]:
    """Each patient's permanent fold. Patients who share images all take the fold of the first of them."""
    own = dict(database.execute("SELECT id, fold FROM patients").fetchall())
    groups = {patient_id: {patient_id} for patient_id in own}
    for (sharing,) in database.execute(
        "SELECT json_group_array(DISTINCT patient_id) FROM series JOIN studies ON studies.id = study_id "
        "GROUP BY digest HAVING COUNT(DISTINCT patient_id) > 1"
    ):
        joined = set().union(*(groups[patient_id] for patient_id in json.loads(sharing)))
        groups |= dict.fromkeys(joined, joined)
    return {patient_id: own[min(group)] for patient_id, group in groups.items()}


def source_of(database: Database, series_id: int) -> Source:
    if (text := database.value("SELECT source FROM series WHERE id = ?", series_id)) is None:
        raise Refusal(REMOVED)
    stored = json.loads(text)
    return Source(tuple(SourceFile(*file) for file in stored["files"]), stored["stamp"])


def set_source(database: Database, series_id: int, source: Source) -> None:
    database.execute("UPDATE series SET source = ? WHERE id = ?", source.to_json(), series_id)


def move_study(database: Database, study_id: int, patient_id: int | None) -> None:
    """Files a study under another patient, or with None, under the one that it was imported with."""
    database.execute(
        "UPDATE studies SET patient_id = COALESCE(?, imported_patient_id) WHERE id = ?", patient_id, study_id
    )


def study_uids(database: Database, patient_id: int) -> set[str]:
    return {row[0] for row in database.execute("SELECT uid FROM studies WHERE patient_id = ?", patient_id)}


def copy_patient(database: Database, patient_id: int) -> int:
    """A second record with the same details and fold, for a study that turns out to be someone else's."""
    columns = "external_id, name, birth_date, sex, fold"
    return (
        database.execute(
            f"INSERT INTO patients ({columns}) SELECT {columns} FROM patients WHERE id = ?", patient_id
        ).lastrowid
        or 0
    )


def set_task(database: Database, study_id: int, task: str) -> None:
    database.execute("UPDATE studies SET task = ? WHERE id = ?", task, study_id)
