"""Drafts a study's report from what the reader has accepted, and signs it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from greyzone.domain.assessment import ExamAssessment, Line, Section, Subject
from greyzone.domain.calls import Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.records import Chart, Finding, LabelKind, Presence, Study
from greyzone.domain.reports import KeyImage, Report, ReportedFinding
from greyzone.domain.visits import priors_of, slice_mm
from greyzone.domain.worklist import Flag
from greyzone.exchange.uids import derived_uid, new_uid
from greyzone.tasks.registry import TASKS
from greyzone.usecases import reviewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.summaries import assess, finding_flag, main_series, worst_first
from greyzone.workspace import catalogue, reports

LONGEST_COMMENT = 20_000
_MOST_KEY_IMAGES = 3


@dataclass(frozen=True)
class Draft:
    patient_id: int
    study_id: int
    strategy: Strategy
    report: Report
    """The study as it stands now. Where there is a signed report, this is the next addendum."""
    signed: tuple[Report, ...]
    obstacle: str
    """Why it cannot be signed yet; blank where it can."""

    @property
    def shown(self) -> tuple[Report, ...]:
        return self.signed or (self.report,)

    @property
    def outdated(self) -> bool:
        """Whether the study has changed since it was last signed."""
        last = self.signed[-1:]
        return any(_substance(own) != _substance(self.report) for own in last)


def _substance(report: Report) -> object:
    return report.header, report.impression, report.findings


def draft(desk: Desk, study_id: int, strategy: Strategy) -> Draft:
    with desk.database.transaction():
        chart = desk.chart(catalogue.patient_of(desk.database, study_id))
        study, marked = chart.study(study_id), chart.findings_in(study_id)
        unaccepted = [finding for finding in marked if finding.provisional and not finding.labels]
        obstacle = _obstacle(chart, study, [finding for finding in marked if not finding.dismissed], unaccepted)
        chart = replace(chart, findings=tuple(finding for finding in chart.findings if finding not in unaccepted))
        exam, task = assess(chart, study), TASKS[study.task]
        included = worst_first([finding for finding in chart.findings_in(study_id) if not finding.dismissed], exam)
        # A report shows the calls.
        reviewing.note_calls_seen(desk, included)
        signed = tuple(reports.read_reports(desk.database, study_id))
        report = Report(
            title=f"{task.wording.title}: report",
            procedure=task.procedure,
            header=_header(chart, study, exam),
            study_date=study.date,
            visit_number=len(priors_of(chart, study)) + 1,
            category=exam.category.caption,
            impression=_impression(chart, study, exam, included, len(unaccepted)),
            findings=tuple(_reported(desk, chart, exam, finding, strategy) for finding in included),
            strategy=strategy.caption,
            limits=f"{task.wording.report_scope} What the model's call stands for: {task.wording.meaning}",
            number=len(signed),
        )
    return Draft(chart.patient.id, study_id, strategy, report, signed, obstacle)


def sign(desk: Desk, seen: Draft, comment: str = "") -> Report:
    """Signs as the desk's reader exactly what they saw, or nothing."""
    with desk.database.transaction():
        now = draft(desk, seen.study_id, seen.strategy)
        if now.obstacle:
            raise Refusal(f"Cannot sign. {now.obstacle}")
        if now.report != seen.report:
            raise Refusal("The study changed while its report was open. Read the report again before signing.")
        if now.signed and not comment.strip():
            raise Refusal("The report is signed and cannot change. Say what is corrected, and sign an addendum.")
        if len(comment) > LONGEST_COMMENT:
            raise Refusal(f"The comment is over the limit of {LONGEST_COMMENT:,} characters.")
        time = datetime.now(UTC).isoformat(timespec="seconds")
        report = replace(now.report, comment=comment.strip(), signer=desk.reader, signed_at=time, uid=new_uid())
        what = f"sign addendum {report.number}" if report.number else "sign the report"
        with desk.act(now.patient_id, what, undoable=False) as action:
            reports.add_report(desk.database, action.id, seen.study_id, report)
            for key in ("reviewed", "signed"):
                action.answer(Subject.STUDY, seen.study_id, key, "yes")
    return report


def pdf_of(desk: Desk, shown: tuple[Report, ...]) -> bytes:
    from greyzone.exchange.report_pdf import report_pdf

    return report_pdf(shown, desk.sample)


def _obstacle(chart: Chart, study: Study, marked: list[Finding], unaccepted: list[Finding]) -> str:
    """Growth or a category must not be signed while the match that it rests on is open, nor a known lesion dropped."""
    task, priors = TASKS[study.task], priors_of(chart, study)
    noun, included = task.wording.finding, [finding for finding in marked if finding not in unaccepted]
    known = {f.lesion_id: f.number for prior in priors[-1:] for f in chart.findings_in(prior.id) if not f.dismissed}
    for lesion_id, number in (known | {finding.lesion_id: finding.number for finding in included}).items():
        for visit in (study, *priors):
            finding, absence = chart.lesion_at(lesion_id, visit.id), chart.absences.get((lesion_id, visit.id))
            unsettled = absence and absence.provisional and absence.presence is not Presence.UNMATCHED
            if unsettled or (finding and finding.provisional and not finding.dismissed):
                name = f"{noun} {number}" if task.needs_mark else f"the {noun}"
                when = f" at the visit of {visit.date}" if visit.date else ""
                return f"What was found of {name}{when} is provisional. Accept or correct it first."
    if not included and not study.stated_clear:
        return f"No {noun} has been accepted." + f" Mark one, or state that there are no {noun}s." * task.needs_mark
    return ""


def _header(chart: Chart, study: Study, exam: ExamAssessment) -> tuple[Line, ...]:
    patient, series = chart.patient, main_series(chart, study).summary
    scan = (
        series.images and f"{series.acquisition.description} {slice_mm(series):.3g} mm, {series.images} images".strip()
    )
    lines = (
        Line("Born", patient.birth_date),
        Line(
            "Study",
            ", ".join(filter(None, (study.date or "Undated", study.description, "synthetic" * study.synthetic))),
        ),
        Line("Series", scan or ""),
        Line("Priors", ", ".join(prior.date for prior in priors_of(chart, study)) or "None"),
        Line("Context", "; ".join(f"{line.label}: {line.text}" for s in exam.sections for line in _stated(s).lines)),
    )
    who = Line("Patient", patient.name or "No name", warning=True), Line("ID", patient.external_id or "No ID")
    return (*who, *(line for line in lines if line.text))


def _impression(
    chart: Chart, study: Study, exam: ExamAssessment, included: list[Finding], left_out: int
) -> tuple[Line, ...]:
    task = TASKS[study.task]
    noun = task.wording.finding
    lines = [Line("Category", exam.category.caption, warning=True), Line("Advice", exam.advice)]
    for finding in included:
        found, label = exam.findings[finding.id], finding.label
        category = f"category {found.category.name}" if found.category.name and task.needs_mark else ""
        facts = (found.location, found.size, category, f"labelled {label.verdict}" if label else "")
        lines.append(Line(_name(study, finding), ", ".join(filter(None, facts))))
    if not included:
        lines.append(Line("Findings", f"No {noun}s, as the reader stated" if study.stated_clear else "None accepted"))
    gone = {Presence.ABSENT: "Resolved", Presence.OUTSIDE: "Outside this scan"}
    for before in (f for prior in priors_of(chart, study)[-1:] for f in chart.findings_in(prior.id) if not f.dismissed):
        if not chart.lesion_at(before.lesion_id, study.id):
            absence = chart.absences.get((before.lesion_id, study.id))
            fate = gone.get(absence.presence) if absence and not absence.provisional else None
            lines.append(
                Line(_name(study, before), f"Marked at the prior visit. {fate or 'Not matched in this study'}")
            )
    if left_out:
        lines.append(Line("Left out", f"{left_out} automatic finding{'s' * (left_out > 1)} that nobody accepted"))
    return tuple(line for line in lines if line.text)


def _name(study: Study, finding: Finding) -> str:
    task = TASKS[study.task]
    return task.wording.finding.capitalize() + f" {finding.number}" * task.needs_mark


def _stated(section: Section) -> Section:
    """Its questions become lines, where they have an answer or a proposal."""
    answered = [
        Line(own.text, own.choices.get(value, value) + " (proposed)" * (not own.answer))
        for own in section.questions
        if (value := own.answer or own.proposal)
    ]
    return Section(section.title, (*section.lines, *answered), plot=section.plot)


def _reported(desk: Desk, chart: Chart, exam: ExamAssessment, finding: Finding, strategy: Strategy) -> ReportedFinding:
    study, found, score = chart.study(finding.study_id), exam.findings[finding.id], finding.score
    task, call = TASKS[study.task], score.call(strategy) if score else None
    lines = [
        Line("Outcome" if own.kind is LabelKind.OUTCOME else "Reader's label", f"{own.verdict} ({own.reader})")
        for own in finding.labels
    ] or [Line("Reader's label", "none")]
    if score is None or call is None:
        lines.append(Line("Model's call", f"None. {finding.no_call_reason}"))
    else:
        cautions = {
            f"Conflict. {found.conflict}": finding_flag(finding, found, strategy) is Flag.CONFLICT,
            "Measurement error alone could change this call.": score.could_change(strategy),
            "This model is not validated.": not score.validated,
        }
        lines.append(Line("Model's call", f"{call.word}: {task.wording.calls[call]}"))
        lines.append(Line("Model", f"{score.model_version}, {strategy.caption}"))
        lines += [Line("Caution", words, warning=True) for words, applies in cautions.items() if applies]
    sections = (Section("", tuple(lines)), *(own for own in map(_stated, found.sections) if own.lines))
    return ReportedFinding(
        title=_name(study, finding) + f", image {finding.image_number}" * (finding.image_number is not None),
        series_id=finding.series_id,
        outline_id=finding.outline_id,
        tracking_uid=derived_uid(reports.workspace_key(desk.database), finding.lesion_id),
        label=finding.label.verdict.value if finding.label else "",
        call="" if call is None else call.word,
        model_version=score.model_version if score else "",
        sections=sections,
        regions=task.regions(chart, finding),
        key_images=_key_images(desk, chart, finding),
    )


def _key_images(desk: Desk, chart: Chart, finding: Finding) -> tuple[KeyImage, ...]:
    study = chart.study(finding.study_id)
    earlier = (chart.lesion_at(finding.lesion_id, prior.id) for prior in reversed(priors_of(chart, study)))
    visits = [own for own in (finding, *earlier) if own and own.centre_lps_mm and not own.dismissed]
    task, images = TASKS[study.task], []
    for own in visits[:_MOST_KEY_IMAGES]:
        role = "Current" if own is finding else "Prior"
        window = task.window_presets(desk.sample(own.outline_id).image)[0]
        images.append(KeyImage(own.outline_id, f"{role} {chart.study(own.study_id).date}", task.default_axis, window))
    return tuple(images)
