"""Follow-up: registers a patient's visits, and keeps each lesion under one identity across them."""

import numpy as np

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import Refusal
from greyzone.domain.marks import Point
from greyzone.domain.records import Chart, Presence, Series, Study
from greyzone.domain.visits import differences, priors_of
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.cache import SHORT_DIGEST
from greyzone.tasks.registry import TASKS
from greyzone.usecases import reviewing
from greyzone.usecases.desk import Desk
from greyzone.usecases.opening import open_series
from greyzone.usecases.summaries import main_series
from greyzone.workspace import catalogue, journal

_REGISTRATION_METHOD = 1
"""Raise it with any change to registration, so that cached results are not used."""


def prior_to_show(chart: Chart, study: Study) -> Study | None:
    """The latest prior, unless one from about the same time is more like this scan."""
    priors = priors_of(chart, study)
    summary = main_series(chart, study).summary
    latest = [prior for prior in priors if prior.date[:7] == priors[-1].date[:7]]
    return min(
        reversed(latest), key=lambda prior: len(differences(main_series(chart, prior).summary, summary)), default=None
    )


def _anchor_key(moving: Series, fixed: Series) -> str:
    return f"anchor/{fixed.id}/{moving.id}"


def anchor_between(study: Study, fixed: Series, moving: Series) -> str:
    """The reader's one-point alignment as it is stored, or blank where registration is automatic."""
    return study.answers.get(_anchor_key(moving, fixed), "")


def alignment_between(desk: Desk, study: Study, fixed: Series, moving: Series) -> Alignment:
    """From a series of `study` into another. The reader's one-point alignment, where there is one, comes first."""
    if anchor := anchor_between(study, fixed, moving):
        return Alignment.through(*np.array(anchor.split(), float).reshape(2, 3))
    key = f"{study.task}{_REGISTRATION_METHOD}-{fixed.digest[:SHORT_DIGEST]}-{moving.digest[:SHORT_DIGEST]}"
    if cached := desk.cache.get(key):
        return Alignment.from_header(*cached)
    alignment = TASKS[study.task].align(open_series(desk, fixed), open_series(desk, moving))
    desk.cache.put(key, alignment.displacement_mm, alignment.header())
    return alignment


def align_by_point(
    desk: Desk, patient_id: int, study: Study, series: tuple[Series, Series], points: tuple[Point, Point] | None
) -> None:
    """`series` and `points` are this study's, then the other visit's. None goes back to automatic registration."""
    anchor = " ".join(map(str, np.ravel(points))) if points else ""
    with desk.act(patient_id, "align by one point") as action:
        action.answer(Subject.STUDY, study.id, _anchor_key(series[1], series[0]), anchor)


def accept(desk: Desk, patient_id: int, lesion_id: int, study_ids: list[int]) -> None:
    """Accepts what was found of a lesion, automatically, at the visits that the reader has in view."""
    with desk.act(patient_id, "accept") as action:
        chart = desk.chart(patient_id)
        for study_id in study_ids:
            finding, absence = chart.lesion_at(lesion_id, study_id), chart.absences.get((lesion_id, study_id))
            if finding and finding.provisional:
                action.match(lesion_id, study_id, finding.id, accepted=True)
            elif absence and absence.provisional and absence.presence is not Presence.UNMATCHED:
                action.match(lesion_id, study_id, absence.presence, accepted=True)


def relink(desk: Desk, patient_id: int, lesion_id: int, study_id: int, outcome: int | Presence) -> None:
    """The reader says which finding shows a lesion at a visit, or that none does."""
    with desk.act(patient_id, "relink") as action:
        chart = desk.chart(patient_id)
        if (wrong := chart.lesion_at(lesion_id, study_id)) and wrong.id != outcome:
            if wrong.id == lesion_id and not wrong.provisional:
                # It names the lesion, so it cannot leave; the other visits do, under a name of their own.
                others = [f for f in chart.findings if f.lesion_id == lesion_id and f is not wrong]
                if not others:
                    raise Refusal("This is the only visit that shows it. Delete the finding instead.")
                lesion_id = others[0].id
                for other in others:
                    action.match(lesion_id, other.study_id, other.id, accepted=not other.provisional)
            elif wrong.provisional and "tracked" in wrong.answers and not wrong.labels:
                action.delete_finding(wrong.id)
            else:
                action.match(wrong.id, study_id, wrong.id, accepted=True)
        if not isinstance(outcome, Presence):
            reviewing.current(desk, patient_id, outcome)
        action.match(lesion_id, study_id, outcome, accepted=True)


def split_study(desk: Desk, study_id: int) -> int:
    """Files a study under a patient of its own, until it is unlinked. Returns that patient."""
    with desk.database.transaction():
        if len((chart := desk.chart(catalogue.patient_of(desk.database, study_id))).studies) == 1:
            raise Refusal("This is the patient's only study, so there is nothing to split it from.")
        return link_study(desk, study_id, catalogue.copy_patient(desk.database, chart.patient.id))


def link_study(desk: Desk, study_id: int, patient_id: int | None) -> int:
    """Files an outside study under a patient, or with None, back under its own. Returns its patient."""
    with desk.database.transaction():
        before = catalogue.patient_of(desk.database, study_id)
        catalogue.move_study(desk.database, study_id, patient_id)
        after = catalogue.patient_of(desk.database, study_id)
        for patient in (before, after) if before != after else ():
            with desk.act(patient, journal.STUDY_MOVED, undoable=False) as action:
                from greyzone.usecases.outlining import follow_age_and_sex

                follow_age_and_sex(desk, patient, action)
    return after
