"""Puts a visit's nodules into words: measurements, growth and guideline, and the exam's category."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from greyzone.domain.assessment import Category, ExamAssessment, FindingAssessment, Line, Question, Section, Subject
from greyzone.domain.records import Chart, Finding, Presence, Study
from greyzone.domain.visits import priors_of
from greyzone.tasks.lung.advice import SETTINGS, Adviser
from greyzone.tasks.lung.course import LOBES, answer_of, course_of, earlier_answer, nodule_of, proposed_lobe
from greyzone.tasks.lung.growth_section import growth_section
from greyzone.tasks.lung.guidelines import lung_rads
from greyzone.tasks.lung.guidelines.facts import Advice, Feature, NoduleType, rounded
from greyzone.tasks.questions import age_and_sex

_YES_NO = {"no": "no", "yes": "yes"}
_FLEISCHNER_RISKS = {"high_risk": "High risk", "excluded": "Immunosuppressed or known cancer"}
_BROCK_RISKS = {"family_history": "Family lung cancer", "emphysema": "Emphysema"}
_FOLLOW_UP_SEVERITY = 3


def assess_exam(chart: Chart, study: Study) -> ExamAssessment:
    adviser = Adviser(chart)
    marked = chart.findings_in(study.id)
    findings = {finding.id: _assess_nodule(chart, finding, adviser) for finding in marked}
    counted = [finding for finding in marked if not finding.dismissed]
    advices = [adviser.advice(finding) for finding in counted]
    if not counted and study.stated_clear and adviser.setting == "lung-rads":
        advices = [lung_rads.advice_for("1", "No nodules, as the reader stated")]
    sections = (_patient_section(chart, study, adviser.setting),)
    incomplete = adviser.setting == "lung-rads" and study.answers.get("incomplete") == "yes"
    if not advices and not incomplete:
        return ExamAssessment(findings, sections=sections)

    worst = max(advices, key=lambda advice: advice.severity, default=lung_rads.advice_for("0", ""))
    lacking = next((advice for advice in advices if advice.needs), None)
    if incomplete:
        zero = lung_rads.advice_for("0", "Incomplete")
        worst = replace(worst, category=f"0, with a {worst.category}") if worst.severity > zero.severity else zero
    elif lacking and worst.severity < _FOLLOW_UP_SEVERITY:
        # A nodule that could not be classified may be the worst one, so no reassuring category is given.
        return ExamAssessment(findings, Category("Needs input" if adviser.setting else ""), lacking.rule, sections)
    modifier = "S" if adviser.setting == "lung-rads" and study.answers.get("significant") == "yes" else ""
    provisional = (
        bool(lacking) or _lost_a_nodule(chart, study) or any(findings[f.id].category.provisional for f in counted)
    )
    category = Category(_short_name(worst) + modifier, worst.severity, provisional)
    return ExamAssessment(findings, category, _next_step(worst, study), sections)


def _lost_a_nodule(chart: Chart, study: Study) -> bool:
    """Whether a nodule of the last visit is neither found here nor accepted as resolved."""
    for before in (f for prior in priors_of(chart, study)[-1:] for f in chart.findings_in(prior.id) if not f.dismissed):
        absence = chart.absences.get((before.lesion_id, study.id))
        resolved = absence and absence.presence is Presence.ABSENT and not absence.provisional
        if not resolved and not chart.lesion_at(before.lesion_id, study.id):
            return True
    return False


def _short_name(advice: Advice) -> str:
    return f"Lung-RADS {advice.category}" if advice.guideline == lung_rads.NAME and advice.category else advice.category


def _next_step(advice: Advice, study: Study) -> str:
    step = advice.next_step[:1].upper() + advice.next_step[1:]
    if study.date and (due := advice.due(date.fromisoformat(study.date))):
        return f"{step}. Due {' to '.join(dict.fromkeys(day.isoformat() for day in due))}"
    return step


def _choices(values: Iterable[str]) -> dict[str, str]:
    return {str(value): str(value) for value in values}


def _patient_section(chart: Chart, study: Study, setting: str) -> Section:
    patient = chart.patient

    def yes_or_no(key: str, text: str, *, optional: bool) -> Question:
        return Question(
            Subject.PATIENT, patient.id, key, text, _YES_NO, patient.answers.get(key, ""), optional=optional
        )

    questions = [Question(Subject.PATIENT, patient.id, "setting", "Setting", SETTINGS, setting)]
    if setting == "fleischner":
        questions += [age_and_sex(chart, study)[0]]
        questions += [yes_or_no(key, text, optional=False) for key, text in _FLEISCHNER_RISKS.items()]
    elif setting:
        questions += age_and_sex(chart, study, optional=setting != "bts")
        questions += [yes_or_no(key, text, optional=setting != "bts") for key, text in _BROCK_RISKS.items()]
    if setting == "lung-rads":
        questions += [
            Question(Subject.STUDY, study.id, key, text, _YES_NO, study.answers.get(key, ""), optional=True)
            for key, text in (("incomplete", "Incomplete (0)"), ("significant", "Other finding (S)"))
        ]
    return Section("Patient and exam", questions=tuple(questions))


def _assess_nodule(chart: Chart, finding: Finding, adviser: Adviser) -> FindingAssessment:
    nodule, course, advice = nodule_of(chart, finding), course_of(chart, finding), adviser.advice(finding)
    measured = finding.measurements

    def ask(key: str, text: str, choices: dict[str, str], proposal: str) -> Question:
        proposal = earlier_answer(chart, finding, key) or proposal
        return Question(Subject.FINDING, finding.id, key, text, choices, answer_of(chart, finding, key), proposal)

    lobe = ask("lobe", "Lobe", LOBES, proposed_lobe(finding))
    feature = ask("feature", "Features", _choices(Feature), Feature.NONE)
    kind = Question(
        Subject.FINDING, finding.id, "type", "Type", _choices(NoduleType), finding.answers.get("type", ""), nodule.kind
    )
    lines = [
        Line(
            "Axes",
            f"{nodule.long_mm} × {nodule.short_mm} mm, mean {rounded(nodule.mean_mm, 1)} ({measured['axes_plane']})",
        ),
        Line("Volume", f"{measured['volume_mm3']:,.0f} mm³"),
        Line("Density", f"{measured['mean_hu']:.0f} HU mean"),
    ]
    if nodule.kind is NoduleType.PART_SOLID:
        solid = f"{nodule.solid_long_mm} × {nodule.solid_short_mm} mm, {measured['solid_volume_mm3']:,.0f} mm³"
        lines.append(Line("Solid part", solid))
    if measured["reaches_edge"]:
        lines.append(Line("Caution", "It reaches the edge of the scan, so it may be larger", warning=True))
    growth, grew = growth_section(chart, finding, course)
    guideline = _guideline_section(chart, finding, adviser, course.earlier[-1] if course.earlier else None)
    if grew:
        conflict = "It is new or has grown, which the model cannot see in one scan."
    elif advice.severity >= _FOLLOW_UP_SEVERITY:
        conflict = f"The guideline asks for more: {_short_name(advice)}."
    else:
        conflict = ""
    side = {1: "left", -1: "right"}.get(measured.get("lung_side", 0), "")
    return FindingAssessment(
        location=lobe.answer or (lobe.proposal and f"{lobe.proposal}?") or side,
        size=f"{rounded(nodule.mean_mm, 1)} mm",
        sections=(Section("Measurements", tuple(lines), (kind, lobe, feature)), *filter(None, [growth, guideline])),
        category=Category(advice.category, advice.severity, course.provisional),
        conflict=conflict,
        confirmable={q.key: str(q.proposal) for q in (kind, lobe, feature) if q.proposal and not q.answer},
    )


def _guideline_section(chart: Chart, finding: Finding, adviser: Adviser, before: Finding | None) -> Section:
    advice, key = adviser.advice(finding), adviser.override_key
    if advice.needs:
        lines = [Line("Category", advice.rule, warning=True)]
    else:
        category = Category(advice.category, provisional=course_of(chart, finding).provisional)
        lines = [
            Line("Category", category.caption, warning=advice.severity > _FOLLOW_UP_SEVERITY),
            Line("Rule", advice.rule),
            Line("Next", _next_step(advice, chart.study(finding.study_id))),
            *(Line("Note", note) for note in advice.notes),
        ]
    if adviser.setting != "fleischner" and (risk := adviser.brock(finding)):
        lines.append(
            Line(
                "Brock",
                ". ".join([f"{risk.probability:.1%} risk of cancer", *(text.rstrip(".") for text in risk.warnings)]),
            )
        )
    subjects = {"Override": finding, "Reported at prior": before if adviser.setting == "lung-rads" else None}
    questions = tuple(
        Question(
            Subject.FINDING, visit.id, key, text, _choices(adviser.overrides), visit.answers.get(key, ""), optional=True
        )
        for text, visit in subjects.items()
        if visit and adviser.setting
    )
    return Section(advice.guideline, tuple(lines), questions)
