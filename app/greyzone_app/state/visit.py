"""One study on screen."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from greyzone.domain.assessment import WindowPreset
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume


@dataclass(frozen=True, slots=True)
class Ruler:
    axis: int
    start_lps_mm: Array
    end_lps_mm: Array

    @property
    def length_mm(self) -> float:
        return float(np.linalg.norm(self.end_lps_mm - self.start_lps_mm))


@dataclass(eq=False)
class Visit:
    study_id: int
    series_id: int
    source: Volume | None = None
    """The series, upright. None until it is read."""
    volume: Volume | None = None
    """What is shown: `source`, or its reformat along a finding's own axes."""
    status: str = "Opening…"
    """Shown in place of the image while there is none."""
    notices: tuple[str, ...] = ()
    presets: Sequence[WindowPreset] = ()
    masks: dict[int, Volume] = field(default_factory=dict)
    """By finding id, on the lattice of `volume`."""
    cursor_lps_mm: Array = field(default_factory=lambda: np.zeros(3))
    focus_lps_mm: Array = field(default_factory=lambda: np.zeros(3))
    """The point in the middle of its panes."""
    alignment: Alignment | None = None
    """From the current visit into this one."""
    alignment_asked: tuple[int, str] | None = None
    """The current visit's series and the reader's anchor, for which `alignment` is or will be right."""
    rulers: list[Ruler] = field(default_factory=list)

    @property
    def trusted_alignment(self) -> Alignment | None:
        return self.alignment if self.alignment and not self.alignment.doubt else None

    def finding_at(self, point_lps_mm: Array) -> int | None:
        for finding_id, mask in self.masks.items():
            if mask.geometry.contains(point_lps_mm) and mask.voxels[*mask.geometry.nearest_index(point_lps_mm)]:
                return finding_id
        return None
