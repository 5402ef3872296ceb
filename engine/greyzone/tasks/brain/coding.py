"""The hippocampi in the coded terms of DICOM."""

import re

from greyzone.domain import coding
from greyzone.domain.coding import Code, Quantity, Region, SegmentTerms
from greyzone.domain.records import Finding
from greyzone.tasks.brain import SIDES

PROCEDURE = Code("25056-3", "LN", "MR unspecified body region")
_HIPPOCAMPUS = Code("5366008", "SCT", "Hippocampus")
_PERCENTILE = coding.own_code("PERCENTILE", "Percentile for age, sex and head size")


def regions(finding: Finding) -> tuple[Region, ...]:
    def region(label: int, side: str) -> Region:
        quantities = [Quantity(coding.VOLUME, finding.measurements[f"{side}_mm3"], coding.CUBIC_MM)]
        if (percentile := finding.measurements[f"{side}_percentile"]) is not None:
            quantities.append(Quantity(_PERCENTILE, percentile, coding.PERCENT))
        name = f"{side.capitalize()} hippocampus"
        return Region(label, name, coding.ANATOMY, _HIPPOCAMPUS, _HIPPOCAMPUS, coding.SIDES[side], tuple(quantities))

    return tuple(region(label, side) for label, side in SIDES.items())


def label_for_segment(terms: SegmentTerms) -> int:
    labels = [label for label, side in SIDES.items() if side in terms.words]
    return labels[0] if len(labels) == 1 and re.search(r"(?<![a-z])hippocampus", terms.words) else 0
