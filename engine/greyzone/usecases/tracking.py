"""Looks for each lesion of one visit at another, and stores what it finds as provisional."""

from itertools import permutations

from greyzone.domain.assessment import Subject
from greyzone.domain.records import Chart, Finding, Presence
from greyzone.imaging.alignment import Alignment
from greyzone.tasks.registry import TASKS
from greyzone.usecases import analysis
from greyzone.usecases.desk import Desk
from greyzone.usecases.opening import OpenSeries
from greyzone.usecases.outlining import marked_already, read_in_study


def track(desk: Desk, current: OpenSeries, other: OpenSeries, alignment: Alignment) -> None:
    """Both ways between two visits. `alignment` maps `current` into `other`; a doubted one matches nothing."""
    if alignment.doubt:
        return
    for source, target, mapping in ((other, current, alignment.inverse()), (current, other, alignment)):
        for finding in desk.chart(current.patient_id).findings_in(source.study_id):
            if finding.series_id == source.series_id:
                _track_one(desk, finding, target, mapping)


def _is_open(chart: Chart, finding: Finding, study_id: int) -> bool:
    """Whether a finding is still as it was, and its lesion still has to be looked for at a visit."""
    now, absence = chart.finding(finding.id), chart.absences.get((finding.lesion_id, study_id))
    unchanged = now is not None and now.lesion_id == finding.lesion_id and not now.dismissed
    return unchanged and not chart.lesion_at(finding.lesion_id, study_id) and (absence is None or absence.provisional)


def _track_one(desk: Desk, finding: Finding, target: OpenSeries, alignment: Alignment) -> None:
    chart = desk.chart(target.patient_id)
    study = chart.study(target.study_id)
    if not TASKS[study.task].needs_mark or not _is_open(chart, finding, study.id):
        return
    sighting = analysis.find_again(TASKS[study.task], desk.sample(finding.outline_id), target.volume, alignment)
    known = chart.absences.get((finding.lesion_id, study.id))
    if known and known.presence is sighting.presence:
        return
    with desk.act(target.patient_id, "track", undoable=False) as action:
        chart = desk.chart(target.patient_id)
        if not _is_open(chart, finding, study.id):
            return
        if sighting.sample is None:
            action.match(finding.lesion_id, study.id, sighting.presence, accepted=False)
        elif (marked := chart.finding(marked_already(desk, chart, study.id, sighting.sample))) is None:
            found_id, _ = action.add_finding(target.series_id, read_in_study(desk, chart, study, sighting.sample))
            action.answer(Subject.FINDING, found_id, "tracked", "yes")
            action.match(finding.lesion_id, study.id, found_id, accepted=False)
        elif joining := _joining(chart, finding, marked):
            newer, older = joining
            action.match(older.lesion_id, newer.study_id, newer.id, accepted=False)
        elif not known:
            action.match(finding.lesion_id, study.id, Presence.UNMATCHED, accepted=False)


def _joining(chart: Chart, first: Finding, second: Finding) -> tuple[Finding, Finding] | None:
    """Of two findings that look like one lesion, which should take the other's number, where either may."""
    for newer, older in permutations(sorted((first, second), key=lambda finding: -finding.number)):
        alone = sum(other.lesion_id == newer.lesion_id for other in chart.findings) == 1
        absences = (chart.absences.get((a.lesion_id, b.study_id)) for a, b in ((newer, older), (older, newer)))
        denied = any(said and not said.provisional and said.presence is not Presence.UNMATCHED for said in absences)
        if alone and not denied and not chart.lesion_at(older.lesion_id, newer.study_id):
            return newer, older
    return None
