"""Clinical rules for the hippocampi, as pure functions."""

import math
from dataclasses import dataclass

from greyzone.domain.errors import Refusal
from greyzone.domain.visits import DAYS_A_YEAR

LOW_PERCENTILE = 5
_RESCAN_VARIATION = {True: 0.02, False: 0.05}
"""The coefficient of variation of a volume, on the same scanner and across scanners."""
_PLAUSIBLE_MM3, _PLAUSIBLE_ICV_MM3, _PLAUSIBLE_ASYMMETRY_PERCENT = (1500, 6000), (950_000, 2_200_000), 25
_MTA_LIMIT_RISES_AT_YEARS = 75


@dataclass(frozen=True, slots=True)
class Atrophy:
    percent_a_year: float
    """Positive for loss."""
    noise_percent_a_year: float
    """Half the 95% interval."""

    @property
    def exceeds_noise(self) -> bool:
        return abs(self.percent_a_year) > self.noise_percent_a_year


def atrophy(before_mm3: float, after_mm3: float, days: float, *, same_scanner: bool = True) -> Atrophy:
    if days <= 0 or min(before_mm3, after_mm3) <= 0:
        raise Refusal("An atrophy rate needs two volumes above zero, the second from a later day.")
    years = days / DAYS_A_YEAR
    noise = 1.96 * math.sqrt(2) * _RESCAN_VARIATION[same_scanner]
    return Atrophy(100 * (before_mm3 - after_mm3) / before_mm3 / years, 100 * noise / years)


def mta_is_abnormal(score: int, age_years: float) -> bool:
    """Scheltens' medial temporal atrophy score."""
    return score >= (2 if age_years < _MTA_LIMIT_RISES_AT_YEARS else 3)


def implausibilities(left_mm3: float, right_mm3: float, icv_mm3: float | None) -> list[str]:
    """For volumes on the FreeSurfer scale. These suggest a wrong outline before they suggest disease."""
    found = [
        f"The {side} volume is implausible."
        for side, volume in (("left", left_mm3), ("right", right_mm3))
        if not _PLAUSIBLE_MM3[0] <= volume <= _PLAUSIBLE_MM3[1]
    ]
    if 200 * abs(left_mm3 - right_mm3) / (left_mm3 + right_mm3) > _PLAUSIBLE_ASYMMETRY_PERCENT:
        found.append("The sides differ more than is usual, even in disease.")
    if icv_mm3 and not _PLAUSIBLE_ICV_MM3[0] <= icv_mm3 <= _PLAUSIBLE_ICV_MM3[1]:
        found.append("The intracranial volume is implausible.")
    return found
