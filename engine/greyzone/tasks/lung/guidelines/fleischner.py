"""The Fleischner Society's 2017 guideline, for incidental nodules."""

from collections.abc import Sequence

from greyzone.tasks.lung.guidelines.facts import NOT_COVERED, Advice, Earlier, Feature, Nodule, NoduleType, rounded

NAME = "Fleischner 2017"
YOUNGEST_YEARS = 35
GROWTH_MM = 2
_BENIGN = (Feature.BENIGN_CALCIFICATION, Feature.PROVEN_BENIGN)
_LYMPH_NODE_UNDER_MM = 10
_PERSISTS_AFTER_DAYS = 75
_MONTH_DAYS = 30.4


def _ct(rule: str, months: tuple[int, int], then: str = "", *, optional: bool = False) -> Advice:
    when = f"{months[0]}" if months[0] == months[1] else f"{months[0]}–{months[1]}"
    step = f"{'optional ' if optional else ''}CT at {when} months"
    severity = 2 if optional or months[0] >= 12 else 3
    return Advice(NAME, step[0].upper() + step[1:], severity, rule, step + (f", {then}" if then else ""), months)


def _none(rule: str) -> Advice:
    return Advice(NAME, "No follow-up", 1, rule, "no routine follow-up")


def _suspicious(rule: str) -> Advice:
    return Advice(NAME, "Work-up", 5, rule, "highly suspicious: PET/CT, biopsy or resection")


def fleischner(
    nodule: Nodule,
    history: Sequence[Earlier] = (),
    *,
    age_years: float | None,
    high_risk: bool | None,
    multiple: bool,
    excluded: bool = False,
) -> Advice:
    """`excluded` is for an immunosuppressed patient, or one with a known primary cancer."""
    if age_years is None:
        return Advice.lacking(NAME, "the patient's age")
    if excluded or age_years < YOUNGEST_YEARS:
        who = "with immunosuppression or a known cancer" if excluded else f"under {YOUNGEST_YEARS}"
        return Advice(NAME, "Not applicable", 0, f"The guideline does not cover patients {who}", "manage case by case")
    size_mm = int(rounded(nodule.mean_mm, 0))
    if nodule.feature in _BENIGN:
        return _none(nodule.feature.capitalize())
    if nodule.feature.airway_or_cyst:
        return Advice.lacking(NAME, NOT_COVERED)
    if history and (change_mm := size_mm - min(int(rounded(e.nodule.mean_mm, 0)) for e in history)) >= GROWTH_MM:
        if nodule.kind is NoduleType.GROUND_GLASS:
            return Advice(
                NAME, "Growing", 4, f"Ground glass grew by {change_mm} mm", "consider resection, or closer CT"
            )
        return _suspicious(f"Grew by {change_mm} mm")
    if nodule.feature is Feature.JUXTAPLEURAL and nodule.kind is NoduleType.SOLID and size_mm < _LYMPH_NODE_UNDER_MM:
        return _none("Typical perifissural lymph node")
    rule = f"{'Multiple' if multiple else 'Single'}, {nodule.kind}, {size_mm} mm"
    if nodule.kind is not NoduleType.SOLID:
        return _subsolid(nodule, size_mm, history, multiple, rule)
    if high_risk is None:
        return Advice.lacking(NAME, "whether the patient is at high risk")
    return _solid(size_mm, history, high_risk, multiple, f"{rule}, {'high' if high_risk else 'low'} risk")


def _solid(size_mm: int, history: Sequence[Earlier], high_risk: bool, multiple: bool, rule: str) -> Advice:
    followed_months = round(history[0].days_ago / _MONTH_DAYS) if history else 0
    if size_mm < 6:
        return _ct(rule, (12, 12), optional=True) if high_risk and followed_months < 11 else _none(rule)
    if followed_months >= (24 if size_mm > 8 else 18):
        return _none(f"{rule}, stable for {followed_months} months")
    if followed_months >= (3 if multiple or size_mm > 8 else 6):
        months = (max(18 - followed_months, 1), 24 - followed_months)
        rule = f"{rule}, stable for {followed_months} months"
        return _ct(rule, months, "which is 18–24 months from the first", optional=not high_risk and size_mm <= 8)
    then = f"then {'' if high_risk else 'consider '}CT at 18–24 months"
    if multiple or size_mm <= 8:
        return _ct(rule, (3, 6) if multiple else (6, 12), then)
    return Advice(
        NAME, "CT at 3 months or work-up", 4, rule, "consider CT at 3 months, PET/CT or tissue sampling", (3, 3)
    )


def _subsolid(nodule: Nodule, size_mm: int, history: Sequence[Earlier], multiple: bool, rule: str) -> Advice:
    persists = bool(history) and history[0].days_ago >= _PERSISTS_AFTER_DAYS
    part_solid = nodule.kind is NoduleType.PART_SOLID
    solid_mm = rounded(nodule.solid_long_mm, 0)
    if part_solid and history:
        before = history[0].nodule
        if (
            before.kind is NoduleType.GROUND_GLASS
            or solid_mm - rounded(before.solid_long_mm or solid_mm, 0) >= GROWTH_MM
        ):
            return _suspicious(f"{rule}, with a new or growing solid part")
    if size_mm < 6:
        if not multiple:
            return _none(rule)
        if persists:
            return _ct(f"{rule}, stable", (24, 24), "and at 4 years", optional=True)
        return _ct(rule, (3, 6), "then if stable, consider CT at 2 and 4 years")
    if persists and part_solid and solid_mm >= 6:
        return _suspicious(f"{rule}, with a persistent solid part of {solid_mm} mm")
    if persists:
        return _ct(f"{rule}, persistent", (12, 12) if part_solid else (24, 24), "repeated until 5 years")
    if multiple:
        return _ct(rule, (3, 6), "then by the most suspicious nodule")
    if part_solid:
        return _ct(rule, (3, 6), "then if unchanged with a solid part under 6 mm, yearly for 5 years")
    return _ct(rule, (6, 12), "then if it persists, every 2 years until 5 years")
