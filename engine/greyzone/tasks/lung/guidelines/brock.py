"""The Brock (PanCan) full model with spiculation (McWilliams et al., NEJM 2013;369:910)."""

import math
from dataclasses import dataclass

from greyzone.domain.errors import Refusal
from greyzone.tasks.lung.guidelines.facts import Feature, Nodule, NoduleType

_BY_TYPE = {NoduleType.SOLID: 0.0, NoduleType.PART_SOLID: 0.3770, NoduleType.GROUND_GLASS: -0.1276}


@dataclass(frozen=True, slots=True)
class BrockRisk:
    logit: float
    warnings: tuple[str, ...]

    @property
    def probability(self) -> float:
        return 1 / (1 + math.exp(-self.logit))


def brock(
    nodule: Nodule,
    *,
    age_years: float,
    female: bool,
    family_history: bool,
    emphysema: bool,
    upper_lobe: bool,
    nodule_count: int,
    new: bool = False,
) -> BrockRisk:
    """The size is the longest diameter, and the count includes this nodule. The lingula is upper lobe."""
    if nodule.long_mm <= 0 or nodule_count < 1:
        raise Refusal("The Brock model needs a nodule with a size above 0 mm.")
    logit = (
        -6.7892
        + 0.0287 * (age_years - 62)
        + 0.6011 * female
        + 0.2961 * family_history
        + 0.2953 * emphysema
        - 5.3854 * ((nodule.long_mm / 10) ** -0.5 - 1.58113883)
        + _BY_TYPE[nodule.kind]
        + 0.6581 * upper_lobe
        - 0.0824 * (nodule_count - 4)
        + 0.7729 * (nodule.feature is Feature.SPICULATED)
    )
    limits = {
        "The model was built on nodules of 3 to 30 mm.": not 3 <= nodule.long_mm <= 30,
        "The model was built on smokers aged 50 to 75.": not 50 <= age_years <= 75,
        "The model was built on baseline screens, not on new nodules.": new,
    }
    return BrockRisk(logit, tuple(warning for warning, applies in limits.items() if applies))
