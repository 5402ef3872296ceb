"""What a scan says about itself, apart from its voxels."""

from dataclasses import dataclass

SEGMENTATION = "a segmentation, not a scan"
"""Why the reader of scans passes over a DICOM SEG, which importing then takes up."""


@dataclass(frozen=True, slots=True)
class Identity:
    """Whose scan it is. Unknown values are blank or None, never guessed. Dates are ISO 8601."""

    patient_id: str = ""
    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    age_years: float | None = None
    study_uid: str = ""
    study_date: str = ""
    study_description: str = ""


@dataclass(frozen=True, slots=True)
class Acquisition:
    """How a series was made. Plain volume files state none of this."""

    modality: str = ""
    description: str = ""
    series_uid: str = ""
    manufacturer: str = ""
    scanner: str = ""
    kernel: str = ""
    body_part: str = ""
    thickness_mm: float | None = None
    contrast: bool | None = None
    echo_ms: float | None = None
    localizer: bool = False


@dataclass(frozen=True, slots=True)
class SeriesSummary:
    """Enough of a series to choose among several without their voxels."""

    acquisition: Acquisition
    images: int
    spacing_mm: tuple[float, float, float]
    """Along the head-foot, front-back and left-right axes."""
    plane: str
    """The plane that it was acquired in: axial, coronal or sagittal."""
    complete: bool
    measurable: bool


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str
