"""Fits the hippocampal norms, and calibrates Greyzone's volumes to them. Rebuild it after the outliner."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from greyzone.cohorts.cells import read_rows
from greyzone.domain.calls import Call
from greyzone.domain.files import write_atomically
from greyzone.imaging.reading import load_volume
from greyzone.models.loaded import outline_model
from greyzone.tasks.brain import SIDES
from greyzone.tasks.brain.hippocampi import outline_head
from greyzone.tasks.brain.measures import measure
from greyzone.tasks.brain.norms import NORMS_FILE, Norms
from greyzone.tasks.sample import Sample
from greyzone.training.bundled import oasis
from greyzone.training.bundled.publishing import table, write_model_card

_YOUNGEST_YEARS = 18
_FAILED_FIT_DEVIATIONS = 3.5
_ABOUT = """
Log hippocampal volume is modelled as normal. Its mean is linear in age, a quadratic decline from 45, sex and log
intracranial volume, and its spread widens with age. Cases more than 3.5 deviations out are taken to be failed
FreeSurfer runs, and are left out. Greyzone's volumes are brought to FreeSurfer's scale by one factor, and
intracranial volume is a constant times the determinant of the template's affine registration. For Greyzone's own
volumes, the percentiles' spread includes the error of that factor.
"""
_DATA = f"""
Adults without dementia from OASIS-1, and adults of the 1000 Functional Connectomes Project (for non-commercial use).
The calibration heads are from that project and AOMIC-PIOP2 (CC0); the other heads are from IXI (CC BY-SA 3.0).

{oasis.CREDIT}
"""
_LIMITS = """
- The factor rests on six healthy heads aged 18 to 48, and differs between their sites. It is untested in old age and
  in dementia. Its error is larger than the spread of healthy people, so mild atrophy will not reach the 5th percentile.
- The head size comes from the brain's own outline, so marked atrophy makes the head read smaller than it is.
- The two tables come from different FreeSurfer runs, and few people in them are over 90.
"""


@dataclass(frozen=True)
class _Head:
    row: dict[str, str]
    sample: Sample

    @property
    def total_mm3(self) -> float:
        return self.sample.outline.nonzero_mm3()


@cache
def _heads(data: Path) -> list[_Head]:
    heads = []
    for row in read_rows(data / "brain-heads" / "heads.csv", required=("id", "image")).values():
        volume = load_volume(data / "brain-heads" / row["image"]).upright()
        sample = outline_model("brain").run(lambda network, volume=volume: outline_head(volume, network))  # type: ignore[misc]
        person = {"age_years": float(row["age"]), "female": float(row["sex"] == "F")}
        heads.append(_Head(row, replace(sample, facts={**sample.facts, **person})))
    return heads


def _healthy(data: Path) -> list[oasis.Volumes]:
    rows = read_rows(data / "multisite" / "fcp-freesurfer.csv", required=("sub_id",)).values()
    people = [oasis.Volumes.of(row, "sub_id", "etiv") for row in rows if row["age"] and row["sex"] in ("F", "M")]
    people += [person for person in oasis.read_oasis(data) if person.label in (None, Call.NEGATIVE)]
    return [volumes for volumes in people if volumes.person.age_years >= _YOUNGEST_YEARS]


def _fit(people: list[oasis.Volumes], heads: list[_Head]) -> Norms:
    terms = np.array([volumes.person.terms() for volumes in people])
    left, right = np.array([(volumes.left_mm3, volumes.right_mm3) for volumes in people]).T
    ages = np.array([volumes.person.age_years for volumes in people])
    lateness = np.sqrt(terms[:, 2] / terms[:, 2].max())
    coefficients, spreads = {}, {}
    for part, logs in (("left", np.log(left)), ("right", np.log(right)), ("total", np.log(left + right))):
        residuals = logs - terms @ np.linalg.lstsq(terms, logs)[0]
        kept = np.abs(residuals) < _FAILED_FIT_DEVIATIONS * residuals.std()
        fitted = np.linalg.lstsq(terms[kept], logs[kept])[0]
        # The mean absolute residual of a normal variable is √(2/π) of its deviation.
        slope, start = np.polyfit(lateness[kept], np.abs(logs - terms @ fitted)[kept] * np.sqrt(np.pi / 2), 1).tolist()
        coefficients[part], spreads[part] = fitted.tolist(), (start, start + slope)
    compared = [head for head in heads if head.row["reference"] == "FreeSurfer"]
    factors = np.log(
        [sum(float(head.row[f"{side}_mm3"]) for side in SIDES.values()) / head.total_mm3 for head in compared]
    )
    sizes = np.log(
        [float(head.row["icv_mm3"]) / head.sample.facts["size_ratio"] for head in compared if head.row["icv_mm3"]]
    )
    # For a new person: the spread between people, and the doubt about its mean.
    spread = float(factors.std(ddof=1) * np.sqrt(1 + 1 / len(factors)))
    return Norms(
        coefficients,
        spreads,
        (ages.min(), ages.max()),
        float(np.exp(factors.mean())),
        spread,
        float(np.exp(sizes.mean())),
    )


def train(data: Path, folder: Path) -> None:
    write_atomically(folder / NORMS_FILE, _fit(_healthy(data), _heads(data)).to_json().encode())


def publish(data: Path, folder: Path) -> None:
    people, heads = _healthy(data), _heads(data)
    norms, rows, percentiles = _fit(people, heads), [], []
    for head in heads:
        own_row = f"sub{head.row['id'].rpartition('-')[2]}"
        without = _fit(
            [p for p in people if not p.id.endswith(own_row)], [other for other in heads if other is not head]
        )
        measured = measure(head.sample, without)
        percentiles.append(measured["total_percentile"])
        icv_error = f"{measured['icv_mm3'] / float(head.row['icv_mm3']) - 1:+.1%}" if head.row["icv_mm3"] else ""
        rows.append((head.row["id"], f"{percentiles[-1]:.0f}", icv_error))
    summary = (
        f"The norms rest on {len(people):,} people aged {norms.ages_years[0]:g} to "
        f"{norms.ages_years[1]:g}. FreeSurfer's "
        f"volume is {norms.volume_factor:.2f} times Greyzone's, with a deviation of "
        f"{norms.volume_factor_spread:.1%} for a "
        f"new person. Of {len(heads)} healthy heads, each left out of its own calibration and norms, "
        f"{sum(p < 5 for p in percentiles)} fall under the 5th percentile and "
        f"{sum(p > 95 for p in percentiles)} over the 95th."
    )
    listed = table(("Head", "Percentile", "Error of intracranial volume"), rows)
    sections = {
        "What it is": _ABOUT,
        "Data, credit and terms": _DATA,
        "Measured": f"{summary}\n\n{listed}",
        "Limits": _LIMITS,
    }
    write_model_card(folder, "Hippocampal norms", sections)
