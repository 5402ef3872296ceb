"""A nodule in the coded terms of DICOM."""

import re

from greyzone.domain import coding
from greyzone.domain.coding import Code, Quantity, Region, SegmentTerms
from greyzone.domain.records import Chart, Finding
from greyzone.tasks.lung.course import LOBES, answer_of

PROCEDURE = Code("24627-2", "LN", "CT Chest")
_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_NODULE = Code("27925004", "SCT", "Nodule")
_LUNG = Code("39607008", "SCT", "Lung")
_LOBE_VALUES = {"RUL": "42400003", "RML": "72481006", "RLL": "266005", "LUL": "44714003", "LLL": "41224006"}
_ANATOMY_VALUES = (coding.ANATOMY.value, "123037004", "T-D000A")
_LESION_WORDS = re.compile(r"nodul|lesion|mass|tumou?r|neoplas|opacit|metasta")


def regions(chart: Chart, finding: Finding) -> tuple[Region, ...]:
    """A lobe that was only proposed is not stated."""
    measured, lobe = finding.measurements, answer_of(chart, finding, "lobe")
    side = LOBES[lobe].split()[0] if lobe else {1: "left", -1: "right"}.get(measured.get("lung_side", 0), "")
    site = Code(_LOBE_VALUES[lobe], "SCT", f"{LOBES[lobe].capitalize()} lobe of lung") if lobe else _LUNG
    quantities = (
        Quantity(coding.VOLUME, measured["volume_mm3"], coding.CUBIC_MM),
        Quantity(Code("103339001", "SCT", "Long Axis"), measured["long_axis_mm"], coding.MM),
        Quantity(Code("103340004", "SCT", "Short Axis"), measured["short_axis_mm"], coding.MM),
        Quantity(
            Code("112031", "DCM", "Attenuation Coefficient"),
            measured["mean_hu"],
            Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
            Code("373098007", "SCT", "Mean"),
        ),
    )
    return (Region(1, f"Nodule {finding.number}", _ABNORMAL, _NODULE, site, coding.SIDES.get(side), quantities),)


def label_for_segment(terms: SegmentTerms) -> int:
    """Many programs leave every segment as plain tissue, so only stated anatomy is passed over."""
    return int(terms.category not in _ANATOMY_VALUES or bool(_LESION_WORDS.search(terms.words)))
