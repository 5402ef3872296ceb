"""Hippocampal volume in healthy people, and the step from Greyzone's volumes to the FreeSurfer scale of the norms."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from greyzone_resources import MODELS

NORMS_FOLDER = MODELS / "brain-norms"
NORMS_FILE = "norms.json"
_DECLINE_FROM_YEARS = 45
_Z_95 = 1.96


@dataclass(frozen=True, slots=True)
class Person:
    age_years: float
    female: bool
    icv_mm3: float

    def terms(self) -> list[float]:
        late = max(0.0, self.age_years - _DECLINE_FROM_YEARS) / 10
        return [1.0, self.age_years / 10, late**2, float(self.female), math.log(self.icv_mm3 / 1.5e6)]


@dataclass(frozen=True, slots=True)
class Norms:
    """Log volume is normal, about a mean that is linear in `Person.terms`."""

    coefficients: dict[str, list[float]]
    """For "left", "right" and "total"."""
    spreads: dict[str, tuple[float, float]]
    """The standard deviation of log volume at the start of the decline, and at the oldest age."""
    ages_years: tuple[float, float]
    volume_factor: float
    """FreeSurfer's volume over Greyzone's."""
    volume_factor_spread: float
    """Its standard deviation between people, as a fraction."""
    icv_per_size_ratio_mm3: float

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def covers(self, age_years: float) -> bool:
        return self.ages_years[0] <= age_years <= self.ages_years[1]

    def _log_volume(self, part: str, person: Person, calibrated: bool) -> NormalDist:
        spread = float(np.interp(person.age_years, (_DECLINE_FROM_YEARS, self.ages_years[1]), self.spreads[part]))
        # Calibration error scatters healthy people further. Without it, far more than 5% would fall under the 5th.
        spread = math.hypot(spread, self.volume_factor_spread * calibrated)
        return NormalDist(float(np.dot(self.coefficients[part], person.terms())), spread)

    def percentile(self, part: str, volume_mm3: float, person: Person, *, calibrated: bool) -> float:
        """`calibrated` is for Greyzone's own volumes times `volume_factor`, and False for FreeSurfer's."""
        return 100 * self._log_volume(part, person, calibrated).cdf(math.log(volume_mm3))

    def volume_mm3_at(self, part: str, percentile: float, person: Person, *, calibrated: bool) -> float:
        return math.exp(self._log_volume(part, person, calibrated).inv_cdf(percentile / 100))

    def calibration_interval_mm3(self, calibrated_mm3: float) -> tuple[float, float]:
        reach = math.exp(_Z_95 * self.volume_factor_spread)
        return calibrated_mm3 / reach, calibrated_mm3 * reach


@cache
def bundled_norms() -> Norms:
    return Norms.from_json((NORMS_FOLDER / NORMS_FILE).read_text(encoding="utf-8"))
