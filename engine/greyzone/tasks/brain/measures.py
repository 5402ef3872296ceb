"""A head's volumes and percentiles, and what the call is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from greyzone.domain.errors import NoCall, Refusal
from greyzone.imaging.geometry import Array
from greyzone.tasks.brain import SIDES
from greyzone.tasks.brain.norms import Norms, Person, bundled_norms
from greyzone.tasks.sample import Sample

CALL_AGES_YEARS = (60, 96)
"""The ages of the people that the bundled call was fitted on."""
_POSSIBLE_MM3 = {"left_mm3": (300, 10_000), "right_mm3": (300, 10_000), "icv_mm3": (500_000, 3_000_000)}


def measure(sample: Sample, norms: Norms | None = None) -> dict[str, Any]:
    """`left_mm3` and `right_mm3` are the outlines' own. A table's volumes are taken to be FreeSurfer's already."""
    norms, facts = norms or bundled_norms(), sample.facts
    if sample.has_image:
        left, right = (float(np.sum(sample.mask == label) * sample.image.geometry.voxel_mm3) for label in SIDES)
        if not (left and right):
            raise Refusal("Both hippocampi need an outline.")
        factor = norms.volume_factor
        icv = facts["size_ratio"] * norms.icv_per_size_ratio_mm3 if "size_ratio" in facts else facts.get("icv_mm3")
    else:
        for column, (least, most) in _POSSIBLE_MM3.items():
            if not least <= facts[column] <= most:
                raise Refusal(f"{column} is {facts[column]:g}, which is not between {least:,} and {most:,} mm³.")
        left, right, icv, factor = facts["left_mm3"], facts["right_mm3"], facts["icv_mm3"], 1.0
    measured: dict[str, Any] = {
        "left_mm3": left,
        "right_mm3": right,
        "asymmetry_percent": 200 * (left - right) / (left + right),
        "icv_mm3": icv,
        "left_calibrated_mm3": left * factor,
        "right_calibrated_mm3": right * factor,
    }
    known = icv and "female" in facts and norms.covers(facts.get("age_years", 0))
    person = Person(facts["age_years"], bool(facts["female"]), icv) if icv and known else None
    for part, volume in (("left", left), ("right", right), ("total", left + right)):
        measured[f"{part}_percentile"] = person and norms.percentile(
            part, volume * factor, person, calibrated=sample.has_image
        )
    return measured


def facts_for_table(measured: Mapping[str, Any]) -> dict[str, float]:
    """On the FreeSurfer scale, as a table's volumes are taken to be. A crop cannot show the size of the head."""
    if measured["icv_mm3"] is None:
        return {}
    volumes = {f"{side}_mm3": measured[f"{side}_calibrated_mm3"] for side in SIDES.values()}
    return {name: round(value, 1) for name, value in (volumes | {"icv_mm3": measured["icv_mm3"]}).items()}


def volume_inputs(sample: Sample) -> Array:
    """Hippocampal volume in thousandths of the intracranial volume, age and sex."""
    measured, facts = measure(sample), sample.facts
    if missing := [name for name, key in (("age", "age_years"), ("sex", "female")) if key not in facts]:
        raise NoCall(f"It needs the patient's {' and '.join(missing)}.")
    if not CALL_AGES_YEARS[0] <= facts["age_years"] < CALL_AGES_YEARS[1] + 1:
        fitted = f"{CALL_AGES_YEARS[0]} to {CALL_AGES_YEARS[1]}"
        raise NoCall(f"The model was fitted on ages {fitted}, and the patient is {facts['age_years']:g}.")
    if measured["icv_mm3"] is None:
        raise NoCall("It needs the size of the head, and the scan does not hold a whole one.")
    total = measured["left_calibrated_mm3"] + measured["right_calibrated_mm3"]
    return np.array([1000 * total / measured["icv_mm3"], facts["age_years"], facts["female"]], np.float32)
