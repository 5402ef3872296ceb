"""Lung-RADS v2022 (American College of Radiology), for screening."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from greyzone.tasks.lung.guidelines.facts import Advice, Earlier, Feature, Nodule, NoduleType, rounded

NAME = "Lung-RADS v2022"
_WORK_UP = "diagnostic CT; PET/CT if the solid part is 8 mm or more; tissue sampling or referral"
_MANAGEMENT: dict[str, tuple[int, str, tuple[int, int] | None]] = {
    "0": (3, "obtain priors or more imaging; low-dose CT in 1–3 months if infection is suspected", None),
    "1": (1, "screening CT in 12 months", (12, 12)),
    "2": (2, "screening CT in 12 months", (12, 12)),
    "3": (3, "low-dose CT in 6 months", (6, 6)),
    "4A": (4, "low-dose CT in 3 months; PET/CT is an option if the solid part is 8 mm or more", (3, 3)),
    "4B": (5, _WORK_UP, None),
    "4X": (6, _WORK_UP, None),
}
CATEGORIES = tuple(_MANAGEMENT)
GROWTH_MM = Decimal("1.5")
_YEAR_DAYS = 365
_STEP_DOWN = {"3": ("2", 150, "6-month"), "4A": ("3", 75, "3-month")}
"""The lower category, and the fewest days that Greyzone accepts as that follow-up."""
_FIXED_BY_FEATURE = {
    Feature.PROVEN_BENIGN: ("2", "Proven benign by work-up"),
    Feature.BENIGN_CALCIFICATION: ("1", "Benign pattern of calcification, or fat"),
    Feature.AIRWAY_SUBSEGMENTAL: ("2", "Subsegmental airway nodule"),
    Feature.AIRWAY_SECRETIONS: ("2", "Airway opacity with air and no soft-tissue nodule"),
    Feature.CYST_THIN: ("1", "A thin-walled unilocular cyst is not classified"),
    Feature.CYST_ENLARGING: ("3", "Thick-walled cyst whose cystic part grows"),
    Feature.CYST_THICK: ("4A", "Thick-walled cyst"),
    Feature.CYST_MULTILOCULAR: ("4A", "Multilocular cyst"),
    Feature.CYST_PROGRESSING: ("4B", "Cyst with a growing wall, locules or opacity"),
}
_SOLID_BY_VOLUME_MM3 = ((1767, "4B"), (268, "4A"), (113, "3"), (0, "2"))


def advice_for(category: str, rule: str, *notes: str) -> Advice:
    severity, next_step, months = _MANAGEMENT[category]
    return Advice(NAME, category, severity, rule, next_step, months, notes)


def lung_rads(nodule: Nodule, history: Sequence[Earlier] = (), *, new: bool = False) -> Advice:
    """`history` is this nodule at earlier visits, oldest first. `new` says that the last visit showed none."""
    if any(earlier.days_ago <= 0 for earlier in history):
        return Advice.lacking(NAME, "a prior that is dated before this exam")
    advice = _before_4x(nodule, history, new)
    if advice.severity >= 3 and nodule.feature in (Feature.SPICULATED, Feature.SUSPICIOUS):
        return advice_for("4X", f"{advice.rule} (category {advice.category}); {nodule.feature}", *advice.notes)
    return advice


def _before_4x(nodule: Nodule, history: Sequence[Earlier], new: bool) -> Advice:
    if nodule.feature is Feature.CYST_MULTILOCULAR and history and _grew(nodule.mean_mm, history, "mean_mm"):
        return advice_for("4B", "Growing multilocular cyst")
    if nodule.feature in _FIXED_BY_FEATURE:
        return advice_for(*_FIXED_BY_FEATURE[nodule.feature])
    if nodule.feature is Feature.AIRWAY_SEGMENTAL:
        if history:
            return advice_for(
                "4B", "Segmental or proximal airway nodule that persists", "Refer, usually for bronchoscopy."
            )
        return advice_for("4A", "Segmental or proximal airway nodule")
    grew = bool(history) and _grew(nodule.mean_mm, history, "mean_mm")
    if nodule.feature is Feature.JUXTAPLEURAL and nodule.kind is NoduleType.SOLID and _size(nodule) < 10 and not grew:
        return advice_for("2", "Smooth juxtapleural nodule under 10 mm")
    if new:
        return _new(nodule)
    return _followed(nodule, history, grew) if history else _with_volume_note(_by_size(nodule), nodule)


def _size(nodule: Nodule) -> Decimal:
    return rounded(nodule.mean_mm, 1)


def _band(prefix: str, size_mm: Decimal, cuts_mm: Sequence[int], categories: Sequence[str]) -> Advice:
    place = sum(size_mm >= cut for cut in cuts_mm)
    if place == 0:
        span = f"under {cuts_mm[0]} mm"
    else:
        span = (
            f"{cuts_mm[-1]} mm or more"
            if place == len(cuts_mm)
            else f"{cuts_mm[place - 1]} to under {cuts_mm[place]} mm"
        )
    return advice_for(categories[place], f"{prefix} {size_mm} mm: {span}")


def _by_size(nodule: Nodule) -> Advice:
    if nodule.kind is NoduleType.SOLID:
        return _band("Solid,", _size(nodule), (6, 8, 15), ("2", "3", "4A", "4B"))
    if nodule.kind is NoduleType.GROUND_GLASS:
        return _band("Ground glass,", _size(nodule), (30,), ("2", "3"))
    if _size(nodule) < 6:
        return advice_for("2", f"Part-solid, {_size(nodule)} mm: under 6 mm")
    return _band("Part-solid of 6 mm or more, solid part", rounded(nodule.solid_mean_mm, 1), (6, 8), ("3", "4A", "4B"))


def _with_volume_note(advice: Advice, nodule: Nodule) -> Advice:
    if nodule.kind is not NoduleType.SOLID or nodule.volume_mm3 is None:
        return advice
    by_volume = next(name for floor, name in _SOLID_BY_VOLUME_MM3 if rounded(nodule.volume_mm3, 0) >= floor)
    if by_volume == advice.category:
        return advice
    return replace(advice, notes=(f"By volume it would be {by_volume}. Greyzone's policy: diameter decides.",))


def _new(nodule: Nodule) -> Advice:
    if nodule.kind is NoduleType.SOLID:
        return _band("New solid,", _size(nodule), (4, 6, 8), ("2", "3", "4A", "4B"))
    if nodule.kind is NoduleType.GROUND_GLASS:
        return _band("New ground glass,", _size(nodule), (30,), ("2", "3"))
    if _size(nodule) < 6:
        return advice_for("3", f"New part-solid, {_size(nodule)} mm: under 6 mm")
    advice = _band("New part-solid, solid part", rounded(nodule.solid_mean_mm, 1), (4,), ("4A", "4B"))
    return replace(advice, notes=("Greyzone's policy: its solid part counts as a new solid component.",))


def _grew(now_mm: Decimal, history: Sequence[Earlier], size: str) -> bool:
    """By more than 1.5 mm within 12 months. A longer interval is scaled down to a year, a shorter one never up."""
    compared = [earlier for earlier in history[:-1] if earlier.days_ago <= _YEAR_DAYS] + [history[-1]]
    changes = ((rounded(now_mm, 1) - rounded(getattr(e.nodule, size), 1), e.days_ago) for e in compared)
    return any(change_mm * _YEAR_DAYS / max(days, _YEAR_DAYS) > GROWTH_MM for change_mm, days in changes)


def _followed(nodule: Nodule, history: Sequence[Earlier], grew: bool) -> Advice:
    prior = history[-1]
    if nodule.kind is NoduleType.GROUND_GLASS:
        return _followed_ground_glass(nodule, prior, grew)
    if nodule.kind is NoduleType.SOLID and (grew or _grew(nodule.mean_mm, history, "solid_mean_mm")):
        advice = _band("Growing solid,", _size(nodule), (8,), ("4A", "4B"))
    elif nodule.kind is NoduleType.PART_SOLID and (
        prior.nodule.kind is NoduleType.GROUND_GLASS or _grew(nodule.solid_mean_mm, history, "solid_mean_mm")
    ):
        advice = _band("New or growing solid part,", rounded(nodule.solid_mean_mm, 1), (4,), ("4A", "4B"))
    elif grew:
        advice = replace(
            _by_size(nodule), notes=("Only the ground-glass part grew. Greyzone's policy: classify by size.",)
        )
    elif _size(nodule) - _size(history[0].nodule) > GROWTH_MM:
        note = "Greyzone's policy proposes slow growth from the measurements alone; confirm it or override."
        advice = advice_for("4B", f"Slow growth: {_size(history[0].nodule)} to {_size(nodule)} mm", note)
    else:
        advice = _not_growing(nodule, prior)
    if prior.category in ("4B", "4X") and advice.severity < 5:
        return advice_for("4B", f"Was {prior.category}; only work-up that proves it benign lowers that")
    return advice


def _followed_ground_glass(nodule: Nodule, prior: Earlier, grew: bool) -> Advice:
    if _size(nodule) < 30:
        doubled = prior.days_ago <= _YEAR_DAYS and nodule.mean_mm >= 2 * prior.nodule.mean_mm
        return replace(_by_size(nodule), notes=("It doubled in size within a year.",) if doubled else ())
    if grew:
        return advice_for("3", "Growing ground glass of 30 mm or more", "The table is silent; 3 is Greyzone's policy.")
    if _size(prior.nodule) < 30:
        return advice_for("3", f"Ground glass that crossed 30 mm, to {_size(nodule)} mm")
    if prior.category != "2" and prior.days_ago < _STEP_DOWN["3"][1]:
        return advice_for("3", "Ground glass of 30 mm or more, stable, but too soon to step down")
    return advice_for("2", "Ground glass of 30 mm or more, stable or slowly growing")


def _not_growing(nodule: Nodule, prior: Earlier) -> Advice:
    by_size = _by_size(nodule)
    if by_size.severity > _by_size(prior.nodule).severity:
        return replace(by_size, rule=f"Not growing, but crossed a size threshold. {by_size.rule}")
    if prior.category in ("1", "2"):
        return advice_for("2", f"Stable, and category {prior.category} before")
    if prior.category in _STEP_DOWN:
        lower, fewest_days, follow_up = _STEP_DOWN[prior.category]
        if prior.days_ago >= fewest_days:
            return advice_for(lower, f"Category {prior.category}, stable or smaller at the {follow_up} CT")
        note = f"Greyzone's policy: a {follow_up} follow-up is at least {fewest_days} days."
        return advice_for(prior.category, f"Stable, but {prior.days_ago} days is too soon to step down", note)
    return by_size if prior.category else Advice.lacking(NAME, "the nodule's category at the prior exam")
