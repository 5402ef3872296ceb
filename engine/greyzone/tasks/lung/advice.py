"""Applies the guideline that the reader chose for a patient to their nodules."""

from dataclasses import replace

from greyzone.domain.records import Chart, Finding
from greyzone.domain.visits import days_between
from greyzone.tasks.lung.course import answer_of, course_of, nodule_of
from greyzone.tasks.lung.guidelines import bts, fleischner, lung_rads
from greyzone.tasks.lung.guidelines.brock import BrockRisk, brock
from greyzone.tasks.lung.guidelines.facts import Advice, Earlier, Feature, NoduleType

SETTINGS = {"lung-rads": "Screening: Lung-RADS", "fleischner": "Incidental: Fleischner", "bts": "Either: BTS"}
_NAMES = {"lung-rads": lung_rads.NAME, "fleischner": fleischner.NAME, "bts": bts.NAME}
_OTHER_OVERRIDES = {
    "No follow-up": (1, None),
    "CT at 12 months": (2, (12, 12)),
    "CT at 6 months": (3, (6, 6)),
    "CT at 3 months": (4, (3, 3)),
    "Work-up": (5, None),
}


class Adviser:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._known: dict[int, Advice] = {}
        self.setting = chart.patient.answers.get("setting", "")
        # Each guideline has its own overrides, so that changing the setting never mixes them.
        self.override_key = f"{self.setting}_category"
        self.overrides = lung_rads.CATEGORIES[1:] if self.setting == "lung-rads" else tuple(_OTHER_OVERRIDES)

    def advice(self, finding: Finding) -> Advice:
        if finding.id not in self._known:
            self._known[finding.id] = self._overridden(finding, self._by_rule(finding))
        return self._known[finding.id]

    def _overridden(self, finding: Finding, advice: Advice) -> Advice:
        if not (chosen := finding.answers.get(self.override_key)):
            return advice
        rule = f"Set by the reader. The rule gives: {advice.category or advice.rule}"
        if self.setting == "lung-rads":
            return lung_rads.advice_for(chosen, rule)
        severity, months = _OTHER_OVERRIDES[chosen]
        return Advice(advice.guideline, chosen, severity, rule, chosen, months)

    def _by_rule(self, finding: Finding) -> Advice:
        if not self.setting:
            return Advice.lacking("Guideline", "the setting")
        chart, name = self._chart, _NAMES[self.setting]
        study, course, nodule = chart.study(finding.study_id), course_of(chart, finding), nodule_of(chart, finding)
        if not answer_of(chart, finding, "feature"):
            return Advice.lacking(name, "its special features, or none")
        if course.unmatched_in:
            return Advice.lacking(name, f"its match in the prior of {course.unmatched_in.date}")
        if nodule.kind is NoduleType.PART_SOLID and not nodule.solid_long_mm:
            return Advice.lacking(name, "a measurable solid part; change the type, or set the category")
        history = [
            Earlier(
                nodule_of(chart, before),
                days_between(chart.study(before.study_id), study),
                self.advice(before).category,
            )
            for before in course.earlier
        ]
        if self.setting == "lung-rads":
            advice = lung_rads.lung_rads(nodule, history, new=course.new)
        elif self.setting == "bts":
            risk = self.brock(finding)
            advice = bts.bts(
                nodule,
                history,
                age_years=study.age_years,
                brock_risk=risk.probability if risk else None,
                new=course.new,
            )
        elif (excluded := self._yes("excluded")) is None:
            return Advice.lacking(name, "whether there is immunosuppression or a known cancer")
        else:
            multiple = self._count(finding) > 1
            advice = fleischner.fleischner(
                nodule,
                history,
                age_years=study.age_years,
                high_risk=self._yes("high_risk"),
                multiple=multiple,
                excluded=excluded,
            )
        if course.outside_prior and not history and not course.new:
            return replace(advice, notes=(*advice.notes, "The prior does not cover it, so it is read as a baseline."))
        return advice

    def brock(self, finding: Finding) -> BrockRisk | None:
        """None until every input has been given."""
        chart = self._chart
        age_years, lobe = chart.study(finding.study_id).age_years, answer_of(chart, finding, "lobe")
        family_history, emphysema = self._yes("family_history"), self._yes("emphysema")
        if age_years is None or family_history is None or emphysema is None:
            return None
        if not (lobe and chart.patient.sex and answer_of(chart, finding, "feature")):
            return None
        return brock(
            nodule_of(chart, finding),
            age_years=age_years,
            female=chart.patient.sex == "F",
            family_history=family_history,
            emphysema=emphysema,
            upper_lobe=lobe.endswith("UL"),
            nodule_count=max(1, self._count(finding)),
            new=course_of(chart, finding).new,
        )

    def _yes(self, key: str) -> bool | None:
        return {"yes": True, "no": False}.get(self._chart.patient.answers.get(key, ""))

    def _count(self, finding: Finding) -> int:
        marked = self._chart.findings_in(finding.study_id)
        return sum(not f.dismissed and f.answers.get("feature") != Feature.BENIGN_CALCIFICATION for f in marked)
