"""The OASIS-1 table of FreeSurfer volumes, as the brain recipes read it."""

from dataclasses import dataclass
from pathlib import Path

from greyzone.cohorts.cells import read_rows
from greyzone.domain.calls import Call
from greyzone.tasks.brain import LABEL_WORDS
from greyzone.tasks.brain.norms import Person
from greyzone.tasks.sample import Sample

CREDIT = (
    "Data were provided by OASIS-1 (Marcus et al., Journal of Cognitive Neuroscience 19:1498, 2007), "
    "under its data use "
    "agreement; grants P50 AG05681, P01 AG03991, R01 AG021910, P20 MH071616 and U24 RR021382."
)


@dataclass(frozen=True, slots=True)
class Volumes:
    id: str
    person: Person
    left_mm3: float
    right_mm3: float
    label: Call | None = None

    @classmethod
    def of(cls, row: dict[str, str], id_column: str, icv_column: str) -> "Volumes":
        person = Person(float(row["age"]), row["sex"] == "F", float(row[icv_column]))
        left, right = float(row["left_hippocampus"]), float(row["right_hippocampus"])
        return cls(row[id_column], person, left, right, LABEL_WORDS.get(row.get("label", "")))

    @property
    def sample(self) -> Sample:
        person = {
            "age_years": self.person.age_years,
            "female": float(self.person.female),
            "icv_mm3": self.person.icv_mm3,
        }
        return Sample.of_facts({"left_mm3": self.left_mm3, "right_mm3": self.right_mm3, **person})


def read_oasis(data: Path) -> list[Volumes]:
    """One session for each person."""
    rows = read_rows(data / "oasis" / "oasis1-volumes.csv", required=("id", "patient")).values()
    return list({row["patient"]: Volumes.of(row, "patient", "icv") for row in rows}.values())
