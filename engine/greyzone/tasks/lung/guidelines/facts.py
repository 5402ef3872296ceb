"""What the guidelines are told about a nodule, and what they answer."""

import calendar
from dataclasses import dataclass
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from enum import StrEnum


class NoduleType(StrEnum):
    SOLID = "solid"
    PART_SOLID = "part-solid"
    GROUND_GLASS = "ground glass"


class Feature(StrEnum):
    """What only a reader can see. The values are stored in workspaces."""

    NONE = "none"
    SPICULATED = "spiculated"
    SUSPICIOUS = "other suspicious features"
    BENIGN_CALCIFICATION = "benign calcification or fat"
    JUXTAPLEURAL = "smooth oval or triangular, on pleura"
    PROVEN_BENIGN = "proven benign"
    AIRWAY_SUBSEGMENTAL = "airway: subsegmental"
    AIRWAY_SECRETIONS = "airway: secretions with air"
    AIRWAY_SEGMENTAL = "airway: segmental or proximal"
    CYST_THIN = "cyst: thin wall, one locule"
    CYST_THICK = "cyst: thick wall"
    CYST_MULTILOCULAR = "cyst: multilocular"
    CYST_ENLARGING = "cyst: thick wall, cystic part growing"
    CYST_PROGRESSING = "cyst: wall, locules or opacity growing"

    @property
    def airway_or_cyst(self) -> bool:
        return self.startswith(("airway", "cyst"))


NOT_COVERED = "your own category, since the guideline does not cover airway nodules or cysts"


@dataclass(frozen=True, slots=True)
class Nodule:
    kind: NoduleType
    long_mm: float
    short_mm: float
    volume_mm3: float | None = None
    solid_long_mm: float = 0.0
    solid_short_mm: float = 0.0
    feature: Feature = Feature.NONE

    @property
    def mean_mm(self) -> Decimal:
        return (Decimal(str(self.long_mm)) + Decimal(str(self.short_mm))) / 2

    @property
    def solid_mean_mm(self) -> Decimal:
        """Of the solid component: all of a solid nodule, and none of a ground-glass one."""
        if self.kind is NoduleType.PART_SOLID:
            return (Decimal(str(self.solid_long_mm)) + Decimal(str(self.solid_short_mm))) / 2
        return self.mean_mm if self.kind is NoduleType.SOLID else Decimal(0)


@dataclass(frozen=True, slots=True)
class Earlier:
    """The same nodule at an earlier visit."""

    nodule: Nodule
    days_ago: int
    category: str = ""


@dataclass(frozen=True, slots=True)
class Advice:
    guideline: str
    category: str
    """Blank where the nodule cannot be classified; `needs` then says what is missing."""
    severity: int
    """Comparable across guidelines: 1 nothing, 2 routine, 3 short follow-up, 4 three months, 5 and 6 work-up."""
    rule: str
    next_step: str = ""
    months: tuple[int, int] | None = None
    """The window for the next CT, from this exam."""
    notes: tuple[str, ...] = ()
    needs: str = ""

    @classmethod
    def lacking(cls, guideline: str, needs: str) -> "Advice":
        return cls(guideline, "", 0, f"Cannot classify: needs {needs}", needs=needs)

    def due(self, exam: date) -> tuple[date, date] | None:
        return self.months and (add_months(exam, self.months[0]), add_months(exam, self.months[1]))


def rounded(value: float | Decimal, places: int) -> Decimal:
    """Halves go up, in decimal: Python's `round(6.5)` gives 6."""
    return Decimal(str(value)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


def add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
