"""A finding in the coded terms of DICOM, so that SEG and SR can be written and read without knowing the anatomy."""

from dataclasses import dataclass
from typing import NamedTuple


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


def own_code(value: str, meaning: str) -> Code:
    """For what no standard scheme names."""
    return Code(value, "99GREYZONE", meaning)


VOLUME = Code("118565006", "SCT", "Volume")
CUBIC_MM = Code("mm3", "UCUM", "cubic millimeter")
MM = Code("mm", "UCUM", "millimeter")
PERCENT = Code("%", "UCUM", "percent")
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
SIDES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}


@dataclass(frozen=True, slots=True)
class Quantity:
    name: Code
    value: float
    unit: Code
    derivation: Code | None = None


@dataclass(frozen=True, slots=True)
class Region:
    """One label of a finding's mask."""

    label: int
    name: str
    category: Code
    kind: Code
    site: Code
    side: Code | None
    quantities: tuple[Quantity, ...]


@dataclass(frozen=True, slots=True)
class SegmentTerms:
    """What another program said of one of its segments."""

    label: str
    category: str
    """A code value."""
    words: str
    """The label and the meanings of the segment's codes, in lower case."""
