"""The images that a SEG and an SR refer to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from pydicom import Dataset, dcmread

from greyzone.imaging.dicom.headers import Frame
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.sources import Opener, SourceFile

# DICOM wants these present even when blank, and anonymisers remove them.
_MAY_BE_BLANK = """
    PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime
    ReferringPhysicianName PositionReferenceIndicator SliceThickness
"""


@dataclass(frozen=True)
class SourceSeries:
    frames: Sequence[Frame]
    geometry: Geometry
    """Of the volume that the frames make."""

    @cached_property
    def slices(self) -> list[int]:
        """The volume's slice for each frame."""
        return [int(self.geometry.nearest_index(frame.position_lps_mm or ())[0]) for frame in self.frames]

    def headers(self, sources: Sequence[SourceFile]) -> list[Dataset]:
        with Opener() as opener:
            return [_header(opener, source) for source in sources]


def _header(opener: Opener, source: SourceFile) -> Dataset:
    with opener.open(source) as file:
        header = dcmread(cast(Any, file), stop_before_pixels=True, force=True)
    header.decode()
    for keyword in _MAY_BE_BLANK.split():
        if keyword not in header:
            setattr(header, keyword, None)
    return header
