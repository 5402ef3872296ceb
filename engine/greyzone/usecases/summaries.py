"""What a study comes to: its series of choice, its assessment, and its line in the worklist."""

from greyzone.domain.assessment import ExamAssessment, FindingAssessment
from greyzone.domain.calls import Call, Strategy
from greyzone.domain.records import Chart, Finding, Series, Study
from greyzone.domain.worklist import NEEDS_MARKING, Flag, WorklistRow
from greyzone.tasks.registry import TASKS

_URGENCY = list(Flag).index


def main_series(chart: Chart, study: Study) -> Series:
    """The series that holds the study's findings, or else the one that suits the task best."""
    marked = {finding.series_id for finding in chart.findings_in(study.id)}
    rank = TASKS[study.task].series_rank
    return max(study.series, key=lambda s: (s.id in marked, study.task not in s.refusals, rank(s.summary)))


def refusal_of(study: Study, series: Series) -> str:
    """Why the study's task cannot assess this series; blank where it can."""
    return series.refusals.get(study.task) or study.answers.get(refusal_key(study, series), "")


def refusal_key(study: Study, series: Series) -> str:
    return f"refusal/{study.task}/{series.id}"


def awaits_outline(chart: Chart, study_id: int, series_id: int | None = None) -> bool:
    """Whether a study is one that is outlined without a mark, and has been neither outlined nor refused."""
    study = chart.study(study_id)
    series = main_series(chart, study) if series_id is None else study.series_by_id(series_id)
    return not (TASKS[study.task].needs_mark or chart.findings_in(study_id) or refusal_of(study, series))


def assess(chart: Chart, study: Study) -> ExamAssessment:
    return TASKS[study.task].assess(chart, study)


def finding_flag(finding: Finding, assessment: FindingAssessment, strategy: Strategy) -> Flag:
    if finding.score is None:
        return Flag.NO_CALL
    call = finding.score.call(strategy)
    return Flag.CONFLICT if call is Call.NEGATIVE and assessment.conflict else Flag(call.word)


def worst_first(findings: list[Finding], exam: ExamAssessment, *, by_score: bool = True) -> list[Finding]:
    """Without `by_score`, the order gives away nothing of a hidden call."""

    def badness(finding: Finding) -> tuple[bool, int, float]:
        score = finding.score.value if finding.score and by_score else 0.0
        return not finding.dismissed, exam.findings[finding.id].category.severity, score

    return sorted(findings, key=badness, reverse=True)


def summarise(chart: Chart, study: Study) -> WorklistRow:
    exam = assess(chart, study)
    findings = [finding for finding in chart.findings_in(study.id) if not finding.dismissed]
    flags = {s: [finding_flag(f, exam.findings[f.id], s) for f in findings] for s in Strategy}
    notes = [finding.no_call_reason or exam.findings[finding.id].conflict for finding in findings]
    if findings:
        unmarked, note = Flag.NOT_ANALYSED, next(filter(None, notes), "")
    elif study.stated_clear:
        unmarked, note = Flag.CLEAR, ""
    else:
        note = refusal_of(study, main_series(chart, study)) if study.series else ""
        unmarked = Flag.CANNOT_ASSESS if note else Flag.NOT_ANALYSED
        if not note and "cohort_label" in study.answers:
            note = f"{NEEDS_MARKING}: {study.answers['cohort_label']}"
    return WorklistRow(
        study_id=study.id,
        patient_id=chart.patient.id,
        name=chart.patient.name,
        external_id=chart.patient.external_id,
        date=study.date,
        description=study.description + (" (synthetic)" if study.synthetic else ""),
        task=study.task,
        reviewed=study.reviewed,
        signed="signed" in study.answers,
        findings=len(findings),
        movable=sum(a != b for a, b in zip(*flags.values(), strict=True)),
        sensitive_flag=min(flags[Strategy.SENSITIVE], key=_URGENCY, default=unmarked),
        specific_flag=min(flags[Strategy.SPECIFIC], key=_URGENCY, default=unmarked),
        category=exam.category.caption,
        severity=exam.category.severity,
        note=note[:1].upper() + note[1:],
    )
