"""The British Thoracic Society's 2015 guideline, for screening and incidental nodules alike."""

from collections.abc import Sequence

from greyzone.tasks.lung.guidelines.facts import NOT_COVERED, Advice, Earlier, Feature, Nodule, NoduleType, rounded
from greyzone.tasks.lung.guidelines.growth import Growth, growth, sphere_mm3

NAME = "BTS 2015"
YOUNGEST_YEARS = 18
GROWTH_FRACTION = 0.25
_DOUBLED = 1.0
"""Under 80 mm³, 25% is noise."""
_BROCK_WORK_UP = 0.10
_FAST_DAYS, _SLOW_DAYS = 400, 600
_ONE_YEAR_SCAN_DAYS, _TWO_YEAR_SCAN_DAYS, _PERSISTS_AFTER_DAYS = 330, 690, 75
_MONTH_DAYS = 30.4
_NEEDS_BROCK = "the Brock score (age, sex, family history, emphysema and lobe)"
_HERDER = "Herder risk under 10%: surveillance. 10 to 70%: biopsy. Over 70%: excision or non-surgical treatment."


def _ct(rule: str, months: int, then: str = "") -> Advice:
    step = f"CT at {months} months"
    return Advice(NAME, step, 3 if months <= 3 else 2, rule, step + (f", {then}" if then else ""), (months, months))


def _discharge(rule: str) -> Advice:
    return Advice(NAME, "No follow-up", 1, rule, "discharge")


def bts(
    nodule: Nodule,
    history: Sequence[Earlier] = (),
    *,
    age_years: float | None,
    brock_risk: float | None,
    new: bool = False,
) -> Advice:
    """Decides on volume where there is one, and else on the longest diameter."""
    if age_years is None:
        return Advice.lacking(NAME, "the patient's age")
    if age_years < YOUNGEST_YEARS:
        return Advice(
            NAME, "Not applicable", 0, "The guideline does not cover patients under 18", "manage case by case"
        )
    if nodule.feature in (Feature.BENIGN_CALCIFICATION, Feature.PROVEN_BENIGN):
        return _discharge(nodule.feature.capitalize())
    if nodule.feature.airway_or_cyst:
        return Advice.lacking(NAME, NOT_COVERED)
    if nodule.kind is not NoduleType.SOLID:
        return _subsolid(nodule, history, brock_risk)
    size, stated = (nodule.long_mm, "mm") if nodule.volume_mm3 is None else (nodule.volume_mm3, "mm³")
    too_small = nodule.long_mm < 5 or (nodule.volume_mm3 is not None and nodule.volume_mm3 < 80)
    rule = f"Solid, {rounded(size, 1 if stated == 'mm' else 0)} {stated}"
    if history and not too_small:
        return _followed(nodule, history[0])
    if nodule.feature is Feature.JUXTAPLEURAL and nodule.long_mm < 10:
        return _discharge("Typical perifissural or subpleural nodule under 10 mm")
    if too_small:
        if new or (history and _change(nodule, history[0])[0].change_fraction >= _DOUBLED):
            return _ct(f"{rule}, but {'new' if new else 'doubled'}", 3)
        return _discharge(f"{rule}: under 5 mm or 80 mm³")
    if stated == "mm" and size < 6:
        return _ct(f"{rule}: 5 to under 6 mm, by diameter only", 12)
    if size < (8 if stated == "mm" else 300):
        return _ct(f"{rule}: under 8 mm or 300 mm³", 3, "then at 12 months")
    if brock_risk is None:
        return Advice.lacking(NAME, _NEEDS_BROCK)
    if brock_risk < _BROCK_WORK_UP:
        return _ct(f"{rule}, Brock under 10%", 3, "then at 12 months")
    return Advice(NAME, "PET-CT", 5, f"{rule}, Brock 10% or more", "PET-CT, then the Herder model", notes=(_HERDER,))


def _change(nodule: Nodule, first: Earlier) -> tuple[Growth, bool]:
    """The growth since the first visit, and whether it was measured by volume."""
    if nodule.volume_mm3 and first.nodule.volume_mm3:
        return growth(first.nodule.volume_mm3, nodule.volume_mm3, first.days_ago), True
    return growth(sphere_mm3(first.nodule.long_mm), sphere_mm3(nodule.long_mm), first.days_ago), False


def _followed(nodule: Nodule, first: Earlier) -> Advice:
    change, by_volume = _change(nodule, first)
    doubling_days = change.doubling_days if change.change_fraction >= GROWTH_FRACTION else None
    rule = f"Doubling time {doubling_days:.0f} days" if doubling_days else "Stable: under 25% growth by volume"
    if doubling_days and doubling_days <= _FAST_DAYS:
        return Advice(NAME, "Work-up", 5, f"{rule}: 400 or less", "work-up, and consider definitive treatment")
    elapsed_months = round(first.days_ago / _MONTH_DAYS)
    if first.days_ago < _ONE_YEAR_SCAN_DAYS:
        return _ct(rule, 12 - elapsed_months, "which is 12 months from baseline")
    if doubling_days and doubling_days <= _SLOW_DAYS:
        return Advice(
            NAME, "Biopsy or surveillance", 4, f"{rule}: 400 to 600", "biopsy or more CT, as the patient prefers"
        )
    if doubling_days:
        step = "consider discharge, or more CT" if by_volume else "more CT; discharge needs volumetry"
        return Advice(NAME, "Slow growth", 2, f"{rule}: over 600", step)
    if by_volume or first.days_ago >= _TWO_YEAR_SCAN_DAYS:
        return _discharge(f"{rule}, over {elapsed_months} months")
    return _ct("Stable by diameter only", 24 - elapsed_months, "which is 24 months from baseline")


def _subsolid(nodule: Nodule, history: Sequence[Earlier], brock_risk: float | None) -> Advice:
    rule = f"Subsolid, {rounded(nodule.long_mm, 1)} mm"
    if nodule.long_mm < 5:
        return _discharge(f"{rule}: under 5 mm")
    if history:
        changed = history[0].nodule.kind is NoduleType.GROUND_GLASS and nodule.kind is NoduleType.PART_SOLID
        if changed or _change(nodule, history[0])[0].change_fraction >= GROWTH_FRACTION:
            return Advice(NAME, "Work-up", 5, f"{rule}, grown or changed", "favour resection")
    if not history or history[0].days_ago < _PERSISTS_AFTER_DAYS:
        return _ct(rule, 3)
    if brock_risk is None:
        return Advice.lacking(NAME, _NEEDS_BROCK)
    if brock_risk >= _BROCK_WORK_UP:
        return Advice(
            NAME, "Discuss", 4, f"{rule}, stable, Brock 10% or more", "discuss surveillance, biopsy or resection"
        )
    elapsed_months = round(history[0].days_ago / _MONTH_DAYS)
    due = next((months for months in (12, 24, 48) if months > elapsed_months + 1), None)
    if due is None:
        return _discharge(f"{rule}, stable for 4 years")
    return _ct(f"{rule}, stable, Brock under 10%", due - elapsed_months, "for scans at 1, 2 and 4 years from baseline")
