"""One light pass over a DICOM file: who, where and how its frames are stored, without the pixels."""

import math
import re
from dataclasses import dataclass
from datetime import date
from typing import IO, Any, NamedTuple, cast

from pydicom import Dataset, dcmread
from pydicom.datadict import tag_for_keyword
from pydicom.multival import MultiValue
from pydicom.uid import UID

from greyzone.domain.errors import Refusal
from greyzone.domain.scans import SEGMENTATION, Acquisition, Identity
from greyzone.domain.visits import years_between
from greyzone.imaging.dicom.skimming import SKIMMED_BYTES, TRANSFER_SYNTAX, skim
from greyzone.imaging.sources import SourceFile
from greyzone.imaging.volume import refuse_oversize

_PREAMBLE_BYTES = 128
_SERIES_KEYWORDS = """
    SpecificCharacterSet ImageType StudyDate Modality Manufacturer StudyDescription SeriesDescription
    ManufacturerModelName PatientName PatientID PatientBirthDate PatientSex PatientAge ContrastBolusAgent
    BodyPartExamined SliceThickness EchoTime EchoNumbers ConvolutionKernel StudyInstanceUID
    SeriesInstanceUID AcquisitionNumber ImageOrientationPatient TemporalPositionIdentifier SamplesPerPixel
    PhotometricInterpretation NumberOfFrames Rows Columns PixelSpacing BitsAllocated BitsStored HighBit
    PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit RescaleIntercept RescaleSlope
"""
_SERIES_TAGS = [cast(int, tag_for_keyword(keyword)) for keyword in _SERIES_KEYWORDS.split()]
_SOP_UID, _INSTANCE_NUMBER, _POSITION = 0x00080018, 0x00200013, 0x00200032
_MODALITY_LUT, _CONTRAST_AGENTS, _SHARED_GROUPS, _FRAME_GROUPS = 0x00283000, 0x00180012, 0x52009229, 0x52009230
_FILE_TAGS = [_SOP_UID, _INSTANCE_NUMBER, _POSITION, _MODALITY_LUT, _CONTRAST_AGENTS, _SHARED_GROUPS, _FRAME_GROUPS]
_SHARED_TAGS = (TRANSFER_SYNTAX, *_SERIES_TAGS, _MODALITY_LUT, _CONTRAST_AGENTS, _FRAME_GROUPS)
_SKIMMED_TAGS = frozenset((*_SHARED_TAGS, *_FILE_TAGS))
_NOT_SCANS = {"SEG": SEGMENTATION, "RTDOSE": "a dose map, not a scan"}


class PixelFormat(NamedTuple):
    syntax: UID
    rows: int
    columns: int
    frames: int
    bits_allocated: int
    bits_stored: int
    high_bit: int
    signed: bool
    inverted: bool
    padding: tuple[int, int] | None


class Layout(NamedTuple):
    """What neighbouring frames usually share."""

    identity: Identity
    acquisition: Acquisition
    pixels: PixelFormat
    orientation: tuple[float, ...] | None
    spacing_mm: tuple[float, ...] | None
    slope: float
    intercept: float
    repeat: tuple[str, ...]
    """Echo, phase, image type and acquisition number: what tells apart frames at one position."""


@dataclass(frozen=True, slots=True)
class Frame:
    source: SourceFile
    index: int
    pixel_offset: int
    sop_uid: bytes
    number: int | None
    position_lps_mm: tuple[float, ...] | None
    layout: Layout


class HeaderReader:
    """Reads headers, and decodes the tags that a series shares only once."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[bytes | None, ...], Layout] = {}

    def frames(self, source: SourceFile, file: IO[bytes]) -> list[Frame]:
        start = file.read(SKIMMED_BYTES)
        # Old archives store the data set bare, which then opens with an element of group 0002 or 0008.
        if start[_PREAMBLE_BYTES : _PREAMBLE_BYTES + 4] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
            raise Refusal("not a DICOM image or a volume file")
        skimmed = skim(start, _SKIMMED_TAGS)
        key = tuple(map(skimmed[0].get, _SHARED_TAGS)) if skimmed else ()
        if skimmed and key in self._layouts:
            return [_only_frame(source, *skimmed, self._layouts[key])]

        file.seek(0)
        header = dcmread(cast(Any, file), stop_before_pixels=True, force=True, specific_tags=_SERIES_TAGS + _FILE_TAGS)
        pixel_offset = file.tell()
        raw = {int(tag): element.value for tag, element in header.items()}
        if _MODALITY_LUT in raw:
            raise Refusal("its values are given by a lookup table, which is not supported")
        if _FRAME_GROUPS in raw:
            placed = _enhanced_frames(header, _syntax(header))
        elif (layout := _layout(header, _syntax(header))).pixels.frames > 1:
            placed = [(None, layout)] * layout.pixels.frames
        else:
            if skimmed and skimmed[1] == pixel_offset:
                self._layouts[key] = layout
            return [_only_frame(source, raw, pixel_offset, layout)]
        sop_uid = raw.get(_SOP_UID) or b""
        return [Frame(source, index, pixel_offset, sop_uid, index + 1, *place) for index, place in enumerate(placed)]


def _only_frame(source: SourceFile, raw: dict[int, Any], pixel_offset: int, layout: Layout) -> Frame:
    number, position = _numbers(raw.get(_INSTANCE_NUMBER), 1), _numbers(raw.get(_POSITION), 3)
    return Frame(
        source, 0, pixel_offset, raw.get(_SOP_UID) or b"", int(number[0]) if number else None, position, layout
    )


def _syntax(header: Any) -> UID:
    implicit, _ = header.original_encoding
    return header.file_meta.get("TransferSyntaxUID") or UID("1.2.840.10008.1.2" if implicit else "1.2.840.10008.1.2.1")


def _enhanced_frames(header: Dataset, syntax: UID) -> list[tuple[tuple[float, ...] | None, Layout]]:
    """Each frame's functional groups laid over the shared ones, as if it were a classic single-frame file."""
    common = {element.keyword: element.value for element in header}
    for groups in header.get("SharedFunctionalGroupsSequence") or []:
        common |= flattened_groups(groups)
    merged = [common | flattened_groups(groups) for groups in header.PerFrameFunctionalGroupsSequence]
    return [(_numbers(values.get("ImagePositionPatient"), 3), _layout(values, syntax)) for values in merged]


def flattened_groups(groups: Dataset) -> dict[str, Any]:
    # Private groups repeat standard tags with other meanings.
    macros = [group.value[0] for group in groups if group.VR == "SQ" and group.value and not group.is_private]
    return {element.keyword: element.value for macro in macros for element in macro}


def _layout(tags: Any, syntax: UID) -> Layout:
    def text(*keywords: str) -> str:
        value = next((found for keyword in keywords if (found := tags.get(keyword)) not in (None, "")), "")
        return ("\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip()

    def number(*keywords: str) -> float | None:
        values = _numbers(text(*keywords), 1)
        return values[0] if values else None

    modality = text("Modality")
    if not tags.get("Rows") or not tags.get("Columns"):
        raise Refusal(f"a DICOM file with no image ({modality or 'an index or a report'})")
    if modality in _NOT_SCANS:
        raise Refusal(_NOT_SCANS[modality])
    if tags.get("SamplesPerPixel", 1) != 1 or text("PhotometricInterpretation") == "PALETTE COLOR":
        raise Refusal("a colour picture, not a scan")
    slope, intercept = number("RescaleSlope"), number("RescaleIntercept")
    if slope == 0 or (slope is None and text("RescaleSlope")) or (intercept is None and text("RescaleIntercept")):
        raise Refusal("its rescale slope or intercept is not a usable number")
    study_date, birth_date = _date(text("StudyDate")), _date(text("PatientBirthDate"))
    identity = Identity(
        patient_id=text("PatientID"),
        patient_name=" ".join(re.split(r"[\^=]+", text("PatientName"))).strip(),
        birth_date=birth_date.isoformat() if birth_date else "",
        sex=text("PatientSex").upper() if text("PatientSex").upper() in ("F", "M") else "",
        age_years=_age_years(text("PatientAge"), birth_date, study_date),
        study_uid=text("StudyInstanceUID"),
        study_date=study_date.isoformat() if study_date else "",
        study_description=text("StudyDescription"),
    )
    acquisition = Acquisition(
        modality=modality,
        description=text("SeriesDescription"),
        series_uid=text("SeriesInstanceUID"),
        manufacturer=text("Manufacturer"),
        scanner=text("ManufacturerModelName"),
        kernel=text("ConvolutionKernel"),
        body_part=text("BodyPartExamined"),
        thickness_mm=number("SliceThickness"),
        contrast=text("ContrastBolusAgent").upper() not in ("", "NONE", "NO")
        or bool(tags.get("ContrastBolusAgentSequence")),
        echo_ms=number("EchoTime", "EffectiveEchoTime"),
        localizer="LOCALIZER" in text("ImageType").upper(),
    )
    repeat = (
        text("EchoNumbers", "EchoTime", "EffectiveEchoTime"),
        text("TemporalPositionIdentifier", "TemporalPositionIndex"),
        text("FrameType", "ImageType"),
        text("AcquisitionNumber", "FrameAcquisitionNumber"),
    )
    return Layout(
        identity,
        acquisition,
        _pixel_format(tags, syntax),
        _numbers(text("ImageOrientationPatient"), 6),
        _numbers(text("PixelSpacing"), 2),
        slope or 1.0,
        intercept or 0.0,
        repeat,
    )


def _pixel_format(tags: Any, syntax: UID) -> PixelFormat:
    shape = (int(tags.get("NumberOfFrames") or 1), int(tags.get("Rows")), int(tags.get("Columns")))
    refuse_oversize(shape)
    allocated = tags.get("BitsAllocated")
    stored = tags.get("BitsStored") or allocated
    if allocated not in (8, 16, 32) or not 0 < stored <= allocated:
        raise Refusal(f"{stored} bits stored in {allocated} is not a supported pixel format")
    signed = tags.get("PixelRepresentation") == 1
    padding = None
    if isinstance(first := tags.get("PixelPaddingValue"), int):
        last = tags.get("PixelPaddingRangeLimit")
        # Some scanners write a signed padding value with an unsigned VR: 63536 for −2000.
        ends = [v - 2**16 if signed and v >= 2**15 else v for v in (first, last if isinstance(last, int) else first)]
        padding = min(ends), max(ends)
    high_bit = min(max(tags.get("HighBit") or 0, stored - 1), allocated - 1)
    inverted = tags.get("PhotometricInterpretation") == "MONOCHROME1"
    return PixelFormat(syntax, shape[1], shape[2], shape[0], allocated, stored, high_bit, signed, inverted, padding)


def _numbers(value: Any, count: int) -> tuple[float, ...] | None:
    """Exactly `count` finite numbers from a raw or decoded multi-valued element, else None."""
    if isinstance(value, bytes):
        value = value.decode("latin-1").strip("\0 ")
    try:
        numbers = tuple(map(float, value.split("\\") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        return None
    return numbers if len(numbers) == count and all(map(math.isfinite, numbers)) else None


def _date(text: str) -> date | None:
    try:
        parsed = date.fromisoformat(text.replace(".", ""))
    except ValueError:
        return None
    # Anonymisers write 1900-01-01 and earlier for "removed".
    return parsed if parsed > date(1900, 1, 1) else None


def _age_years(text: str, birth: date | None, study: date | None) -> float | None:
    if (match := re.fullmatch(r"(\d{1,3})Y?", text)) and int(match[1]) > 0:
        return float(match[1])
    return round(years_between(birth, study), 1) if birth and study and study > birth else None
