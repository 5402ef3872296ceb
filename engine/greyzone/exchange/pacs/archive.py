"""What both protocols offer."""

import re
from collections.abc import Callable, Generator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Protocol, Self

if TYPE_CHECKING:
    from pydicom import Dataset

STUDY_KEYS = (
    "StudyInstanceUID",
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "StudyDate",
    "StudyDescription",
    "AccessionNumber",
    "ModalitiesInStudy",
)
SERIES_KEYS = ("SeriesInstanceUID", "Modality", "NumberOfSeriesRelatedInstances")


@dataclass(frozen=True, slots=True)
class Query:
    patient_id: str = ""
    name: str = ""
    accession: str = ""
    since: date | None = None

    def keywords(self) -> dict[str, str]:
        # DICOM joins the parts of a name with carets, and people type spaces or commas.
        name = "".join(f"*{part}" for part in re.split(r"[\s,^]+", self.name) if part)
        values = {
            "PatientID": self.patient_id.strip(),
            "PatientName": name and f"{name}*",
            "AccessionNumber": self.accession.strip(),
            "StudyDate": f"{self.since:%Y%m%d}-" if self.since else "",
        }
        return {keyword: value for keyword, value in values.items() if value}


@dataclass(frozen=True, slots=True)
class RemoteStudy:
    """In the order of STUDY_KEYS. Dates are ISO 8601, where the archive's are valid."""

    uid: str
    patient_id: str
    name: str
    birth_date: str
    date: str
    description: str
    accession: str
    modalities: str

    @classmethod
    def of(cls, answer: "Dataset") -> Self:
        values = (answer.get(key) or "" for key in STUDY_KEYS)
        uid, patient_id, name, born, day, *rest = (
            " ".join(map(str, own)) if isinstance(own, MutableSequence) else str(own).strip() for own in values
        )
        born, day = (re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", own) for own in (born, day))
        return cls(uid, patient_id, re.sub(r"[\^=]+", " ", name).strip(), born, day, *rest)


class Archive(Protocol):
    """Every method raises a Refusal where the archive cannot be reached, or breaks off."""

    def studies(self, matching: Mapping[str, str]) -> Generator["Dataset", None, None]:
        """`matching` has DICOM keywords. Answers have STUDY_KEYS."""

    def series(self, study_uid: str) -> list["Dataset"]:
        """Answers have SERIES_KEYS."""

    def fetch(
        self, study_uid: str, series_uid: str, keep: Callable[["Dataset"], None], tick: Callable[[], None]
    ) -> None:
        """`keep` may be called on any thread. `tick` is called on the caller's, and may raise to stop."""

    def store(self, datasets: Sequence["Dataset"]) -> None: ...
