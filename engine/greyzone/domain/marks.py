"""Where the reader pointed."""

from dataclasses import dataclass

Point = tuple[float, float, float]
"""A place in the patient, in LPS millimetres."""


@dataclass(frozen=True, slots=True)
class Mark:
    point_lps_mm: Point
    diameter_mm: float | None = None
    """The length of a drag across the lesion, whose middle is the point."""
    insist: bool = False
    """Outline something even where the model sees no lesion."""
