"""Makes and corrects outlines, each stored with its sample, measurements and score."""

from collections.abc import Callable

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.records import Chart, LabelKind, Study, Verdict
from greyzone.imaging.masks import overlap
from greyzone.imaging.painting import Stroke, painted
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample
from greyzone.usecases import analysis, reviewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.opening import OpenSeries, open_series
from greyzone.usecases.summaries import awaits_outline, main_series, refusal_key
from greyzone.workspace.journal import Action, Reading

_SAME_LESION_OVERLAP = 0.5


def read_in_study(desk: Desk, chart: Chart, study: Study, sample: Sample) -> Reading:
    task = TASKS[study.task]
    sample = analysis.with_person(sample, study.age_years, chart.patient.sex)
    return analysis.read_sample(analysis.active_model(desk.folder, task), task, sample)


def marked_already(desk: Desk, chart: Chart, study_id: int, sample: Sample) -> int | None:
    """The finding of this study that outlines the same lesion, if any does."""
    for finding in chart.findings_in(study_id):
        near = finding.centre_lps_mm and sample.image.geometry.contains(finding.centre_lps_mm)
        if near and overlap(desk.sample(finding.outline_id).outline, sample.outline) > _SAME_LESION_OVERLAP:
            return finding.id
    return None


def mark(desk: Desk, opened: OpenSeries, where: Mark, before_saving: Callable[[], None] = lambda: None) -> int:
    """Outlines the lesion at a mark. A click on one that is marked selects it; a drag outlines it afresh.

    `before_saving` may raise to call the mark off, as when a click turns out to be half of a double click.
    """
    chart = desk.chart(opened.patient_id)
    study = chart.study(opened.study_id)
    sample = analysis.outline(TASKS[study.task], opened.volume, where)
    existing = chart.finding(marked_already(desk, chart, study.id, sample))
    reading = read_in_study(desk, chart, study, sample)
    before_saving()
    if existing and (where.diameter_mm is None or existing.series_id != opened.series_id):
        return existing.id
    with desk.act(opened.patient_id, "outline a finding") as action:
        if existing:
            action.add_outline(existing.id, reading)
            return existing.id
        action.reopen(study)
        finding_id, outline_id = action.add_finding(opened.series_id, reading)
        word, _, kind = study.answers.get("cohort_label", "").partition(" ")
        if kind in list(LabelKind) and not chart.findings_in(study.id):
            # The table's row described one lesion, and this is the first that is marked.
            action.label(finding_id, outline_id, Verdict(word), LabelKind(kind), imported=True)
        return finding_id


def paint(desk: Desk, opened: OpenSeries, finding_id: int, stroke: Stroke) -> None:
    """`opened.volume` is what the reader painted on, and shares its lattice with the finding's sample."""
    chart, finding = reviewing.current(desk, opened.patient_id, finding_id)
    before = desk.sample(finding.outline_id)
    mask = painted(before.outline, opened.volume.geometry, stroke)
    if overlap(mask, before.outline, of=max) == 1:
        return
    if not mask.voxels.any():
        raise Refusal("That would erase the whole outline. Delete the finding instead.")
    try:
        sample = Sample.cut(opened.volume, mask, before.facts)
    except Refusal as error:
        raise Refusal(f"Cannot change the outline: {error}.") from error
    reading = read_in_study(desk, chart, chart.study(finding.study_id), sample)
    with desk.act(opened.patient_id, "correct an outline") as action:
        action.add_outline(finding.id, reading)


def outline_unasked(desk: Desk, patient_id: int, study_id: int, series_id: int | None = None) -> None:
    """For a task that needs no mark: outlines the study once, or records why it cannot be."""
    chart = desk.chart(patient_id)
    study = chart.study(study_id)
    task = TASKS[study.task]
    series = main_series(chart, study) if series_id is None else study.series_by_id(series_id)
    if not awaits_outline(chart, study_id, series.id):
        return
    try:
        sample = analysis.outline(task, open_series(desk, series), None)
    except CannotAssess as error:
        with desk.act(patient_id, "refuse a series", undoable=False) as action:
            action.answer(Subject.STUDY, study_id, refusal_key(study, series), error.reason)
        return
    with desk.act(patient_id, "outline automatically", undoable=False) as action:
        chart = desk.chart(patient_id)
        if not chart.findings_in(study_id):
            finding_id, _ = action.add_finding(series.id, read_in_study(desk, chart, chart.study(study_id), sample))
            others = (f.lesion_id for f in chart.findings if chart.study(f.study_id).task == study.task)
            action.match(next(others, finding_id), study_id, finding_id, accepted=False)


def follow_age_and_sex(desk: Desk, patient_id: int, action: Action) -> None:
    """Revises each finding whose call rests on an age or sex that has changed, in the step that changed it."""
    chart = desk.chart(patient_id)
    for finding in chart.findings:
        study = chart.study(finding.study_id)
        if TASKS[study.task].uses_age_and_sex:
            sample = desk.sample(finding.outline_id)
            if analysis.with_person(sample, study.age_years, chart.patient.sex).facts != sample.facts:
                action.add_outline(finding.id, read_in_study(desk, chart, study, sample))
