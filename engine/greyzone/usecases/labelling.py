"""The queue of unlabelled findings, most useful first."""

from dataclasses import dataclass

import numpy as np

from greyzone.domain.calls import Call
from greyzone.learning.queue import labelling_order
from greyzone.training.cases import charts_of
from greyzone.usecases.desk import Desk
from greyzone.usecases.model_versions import list_versions

QUEUE_LENGTH = 500


@dataclass(frozen=True, slots=True)
class Queued:
    patient_id: int
    study_id: int
    finding_id: int


def label_queue(desk: Desk, task: str, *, positives_first: bool = False) -> list[Queued]:
    """Where only positives have been labelled so far, or with `positives_first`, likely positives lead."""
    queued, scores, figures, given = [], [], [], set()
    for chart in charts_of(desk.database, task):
        for finding in (f for f in chart.findings if chart.study(f.study_id).task == task):
            if finding.label:
                given.add(finding.label.verdict.call)
            elif finding.score and finding.centre_lps_mm:
                queued.append(Queued(chart.patient.id, finding.study_id, finding.id))
                scores.append(finding.score)
                figures.append(
                    {name: value for name, value in finding.measurements.items() if isinstance(value, float)}
                )
    if not queued:
        return []
    report = next((version.report for version in list_versions(desk, task) if version.report), None)
    ranked = {finding_id: place for place, finding_id in enumerate(report.likely_positives if report else ())}
    if positives_first or (ranked and given - {None} == {Call.POSITIVE}):
        order = sorted(
            range(len(queued)), key=lambda k: (ranked.get(queued[k].finding_id, len(ranked)), -scores[k].value)
        )
    else:
        shared = sorted(set.intersection(*map(set, figures)))
        features = np.arcsinh(
            [[score.value, *(own[name] for name in shared)] for score, own in zip(scores, figures, strict=True)]
        )
        probabilities = np.array([list(score.cutoffs.probabilities(score.value).values()) for score in scores])
        order = labelling_order(probabilities, features, QUEUE_LENGTH, np.random.default_rng(len(queued)))
    return [queued[index] for index in order[:QUEUE_LENGTH]]
