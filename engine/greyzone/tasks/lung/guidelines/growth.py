"""Volume change, doubling time, and the noise of measuring them (the QIBA small nodule profile)."""

import math
from dataclasses import dataclass

from greyzone.domain.errors import Refusal

_VARIATION_FROM_MM3 = ((905, 0.11), (697, 0.12), (524, 0.14), (382, 0.16), (268, 0.19), (180, 0.23), (113, 0.29))
_Z_95 = 1.96


@dataclass(frozen=True, slots=True)
class Growth:
    change_mm3: float
    change_fraction: float
    noise_mm3: float | None
    """Half the 95% interval of the change. None where a volume is too small for a reliable interval."""
    doubling_days: float | None
    """None unless the nodule grew, so that a shrinking one can never pass for a fast one."""

    @property
    def exceeds_noise(self) -> bool:
        return self.noise_mm3 is not None and abs(self.change_mm3) > self.noise_mm3


def volume_noise_mm3(volume_mm3: float) -> float | None:
    """Half the 95% interval of one measured volume."""
    return next((_Z_95 * cv * volume_mm3 for floor, cv in _VARIATION_FROM_MM3 if volume_mm3 >= floor), None)


def growth(before_mm3: float, after_mm3: float, days: float) -> Growth:
    if days <= 0 or min(before_mm3, after_mm3) <= 0:
        raise Refusal("Growth needs two volumes above zero, the second from a later day.")
    before_noise, after_noise = volume_noise_mm3(before_mm3), volume_noise_mm3(after_mm3)
    return Growth(
        after_mm3 - before_mm3,
        after_mm3 / before_mm3 - 1,
        math.hypot(before_noise, after_noise) if before_noise and after_noise else None,
        days / math.log2(after_mm3 / before_mm3) if after_mm3 > before_mm3 else None,
    )


def sphere_mm3(diameter_mm: float) -> float:
    return math.pi * diameter_mm**3 / 6
