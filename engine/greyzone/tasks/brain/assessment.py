"""Puts a head into words: volumes, their place among people of that age, and change since the last visit."""

import numpy as np

from greyzone.domain.assessment import (
    Category,
    ExamAssessment,
    FindingAssessment,
    Line,
    Plot,
    Question,
    Section,
    Subject,
)
from greyzone.domain.records import Chart, Finding, Study
from greyzone.domain.visits import days_between, differences, priors_of
from greyzone.tasks.brain import SIDES, rules
from greyzone.tasks.brain.norms import Person, bundled_norms
from greyzone.tasks.questions import age_and_sex

_MTA = {
    "0": "0: no atrophy",
    "1": "1: wider choroid fissure",
    "2": "2: wider temporal horn, mild loss",
    "3": "3: moderate loss of height",
    "4": "4: severe loss",
}
_CHART_PERCENTILES = (5, 50, 95)
_CHART_REACH_YEARS = 18
_SHORT_INTERVAL_DAYS = 350
_NOTABLE_SEVERITY = 3


def assess_exam(chart: Chart, study: Study) -> ExamAssessment:
    marked = chart.findings_in(study.id)
    findings = {finding.id: _assess_head(chart, study, finding) for finding in marked}
    category = next((findings[finding.id].category for finding in marked if not finding.dismissed), Category())
    return ExamAssessment(findings, category, sections=(Section("Patient", questions=age_and_sex(chart, study)),))


def _total_mm3(finding: Finding) -> float:
    return finding.measurements["left_calibrated_mm3"] + finding.measurements["right_calibrated_mm3"]


def _percentile(value: float) -> str:
    return "<1" if value < 1 else ">99" if value > 99 else f"{value:.0f}"


def _assess_head(chart: Chart, study: Study, finding: Finding) -> FindingAssessment:
    measured = finding.measurements
    earlier = [f for prior in priors_of(chart, study) for f in chart.findings_in(prior.id) if not f.dismissed]
    change, shrinking = _change(chart, study, finding, earlier[-1]) if earlier else (None, False)
    percentile = measured["total_percentile"]
    low = percentile is not None and percentile <= rules.LOW_PERCENTILE
    name = "Measured" if percentile is None else f"Percentile {_percentile(percentile)}"
    conflicts = {"It has shrunk by more than measurement noise.": shrinking, "The volume is low for age.": low}
    return FindingAssessment(
        location="",
        size=f"{(measured['left_mm3'] + measured['right_mm3']) / 1000:.2f} ml",
        sections=tuple(
            filter(None, (_volumes(finding), _for_age(chart, study, finding, earlier), change, _mta(study, finding)))
        ),
        category=Category(name, _NOTABLE_SEVERITY if low else 1, finding.provisional),
        conflict=" ".join(words for words, applies in conflicts.items() if applies),
    )


def _volumes(finding: Finding) -> Section:
    measured = finding.measurements
    asymmetry = round(measured["asymmetry_percent"], 1)
    lines = [
        *(Line(side.capitalize(), f"{measured[f'{side}_mm3']:,.0f} mm³") for side in SIDES.values()),
        Line(
            "Asymmetry",
            f"{abs(asymmetry):.1f}%" + (f", {'right' if asymmetry > 0 else 'left'} smaller" if asymmetry else ""),
        ),
        Line("Intracranial", f"about {measured['icv_mm3'] / 1000:,.0f} ml" if measured["icv_mm3"] else "unknown"),
    ]
    doubts = rules.implausibilities(
        measured["left_calibrated_mm3"], measured["right_calibrated_mm3"], measured["icv_mm3"]
    )
    return Section(
        "Volumes", (*lines, *(Line("Check", f"{doubt} Check the outlines.", warning=True) for doubt in doubts))
    )


def _for_age(chart: Chart, study: Study, finding: Finding, earlier: list[Finding]) -> Section:
    title, measured, norms = "For age, sex and head size", finding.measurements, bundled_norms()
    if measured["total_percentile"] is None or study.age_years is None:
        needs = f"head size, sex, and an age from {norms.ages_years[0]:g} to {norms.ages_years[1]:g}"
        return Section(title, (Line("Percentile", f"None: the norms need {needs}"),))

    def person(age_years: float) -> Person:
        return Person(age_years, chart.patient.sex == "F", measured["icv_mm3"])

    def interval_mm3(visit: Finding) -> tuple[float, float]:
        return norms.calibration_interval_mm3(_total_mm3(visit)) if visit.centre_lps_mm else (_total_mm3(visit),) * 2

    sides = ", ".join(f"{side} {_percentile(measured[f'{side}_percentile'])}" for side in SIDES.values())
    low = measured["total_percentile"] <= rules.LOW_PERCENTILE
    lines = [Line("Percentile", f"{_percentile(measured['total_percentile'])} ({sides})", warning=low)]
    if calibrated := finding.centre_lps_mm is not None:
        least, most = (volume / 1000 for volume in interval_mm3(finding))
        on_scale = (
            f"{_total_mm3(finding) / 1000:.1f} ml on the norms' FreeSurfer scale (95%: {least:.1f} to {most:.1f})"
        )
        lines.append(Line("Calibration", f"{on_scale}. The percentiles allow for that doubt"))
    ages = np.clip(study.age_years + np.linspace(-1, 1, 13) * _CHART_REACH_YEARS, *norms.ages_years).tolist()
    curves = {
        f"{rank}th": tuple(
            (age, norms.volume_mm3_at("total", rank, person(age), calibrated=calibrated) / 1000) for age in ages
        )
        for rank in _CHART_PERCENTILES
    }
    points = tuple(
        (age, _total_mm3(visit) / 1000, interval_mm3(visit)[0] / 1000, interval_mm3(visit)[1] / 1000)
        for visit in (*earlier, finding)
        if (age := chart.study(visit.study_id).age_years)
    )
    return Section(title, tuple(lines), plot=Plot("age", "Both sides, calibrated ml,", points, curves))


def _change(chart: Chart, study: Study, finding: Finding, before: Finding) -> tuple[Section, bool]:
    prior = chart.study(before.study_id)
    days = days_between(prior, study)
    unlike = differences(prior.series_by_id(before.series_id).summary, study.series_by_id(finding.series_id).summary)
    if (before.centre_lps_mm is None) != (finding.centre_lps_mm is None):
        unlike.append("one visit was measured by another program")
    rate = rules.atrophy(_total_mm3(before), _total_mm3(finding), days, same_scanner=not unlike)
    shrinking = rate.exceeds_noise and rate.percent_a_year > 0
    way = "loss" if rate.percent_a_year >= 0 else "gain"
    lines = [
        Line("Since", f"{prior.date} ({days} days)"),
        Line("Rate", f"{abs(rate.percent_a_year):.1f} ± {rate.noise_percent_a_year:.1f}% {way} a year"),
        Line("Noise", f"{'Beyond' if rate.exceeds_noise else 'Within'} measurement noise", warning=shrinking),
        Line("Group means", "About 1.4% a year in healthy ageing, 4.7% in Alzheimer disease; they overlap"),
    ]
    if unlike:
        lines.append(Line("Caution", f"The scans are not comparable: {'; '.join(unlike)}", warning=True))
    if days < _SHORT_INTERVAL_DAYS:
        lines.append(Line("Caution", "The interval is under 12 months", warning=True))
    return Section("Atrophy", tuple(lines)), shrinking


def _mta(study: Study, finding: Finding) -> Section:
    questions = tuple(
        Question(Subject.FINDING, finding.id, key, side.capitalize(), _MTA, finding.answers.get(key, ""), optional=True)
        for side in SIDES.values()
        for key in [f"mta_{side}"]
    )
    scores = [int(question.answer) for question in questions if question.answer]
    if not scores or study.age_years is None:
        return Section("MTA score", questions=questions)
    abnormal = rules.mta_is_abnormal(max(scores), study.age_years)
    reading = (
        "Abnormal for age" if abnormal else "Normal for age" if len(scores) == len(SIDES) else "Score the other side"
    )
    return Section("MTA score", (Line("Worse side", reading, warning=abnormal),), questions)
