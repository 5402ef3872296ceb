"""The findings of a workspace, as Retrain sees them. Nothing here loads torch or a voxel."""

from collections.abc import Iterator
from dataclasses import dataclass

from greyzone.domain.calls import Call
from greyzone.domain.records import Chart, Finding, LabelKind
from greyzone.workspace import catalogue, charts
from greyzone.workspace.database import Database


@dataclass(frozen=True, slots=True)
class Case:
    finding_id: int
    outline_id: int
    patient_id: int
    fold: int
    site: str
    label: Call | None
    judges: bool
    """Its label is an outcome, was imported, or was given blind. Other labels only train."""
    outcome: bool = False
    trains: bool = True
    """False for a patient whom a cohort table put in its test split."""
    earlier: tuple[int, ...] = ()
    """The findings of the same lesion at earlier visits, oldest first."""
    has_image: bool = True


def charts_of(database: Database, task: str) -> Iterator[Chart]:
    for patient_id in catalogue.patients_with(database, task):
        yield charts.read_chart(database, patient_id)


def read_cases(database: Database, task: str) -> list[Case]:
    """Findings that a reader called unreadable, or not a lesion, are left out."""
    cases = []
    with database.transaction(writing=False):
        folds = catalogue.folds(database)
        for chart in charts_of(database, task):
            held_out = any(
                row.columns.get("split") == "test" for row in charts.cohort_findings(database, chart.patient.id)
            )
            usable = [
                f
                for f in chart.findings
                if chart.study(f.study_id).task == task and not (f.label and f.label.verdict.call is None)
            ]
            cases += [_case(chart, finding, usable, folds[chart.patient.id], held_out) for finding in usable]
    return cases


def _case(chart: Chart, finding: Finding, usable: list[Finding], fold: int, held_out: bool) -> Case:
    study, label = chart.study(finding.study_id), finding.label
    outcome = label is not None and label.kind is LabelKind.OUTCOME
    visits = sorted(
        (chart.study(f.study_id).date, f.id) for f in usable if f.lesion_id == finding.lesion_id and not f.provisional
    )
    return Case(
        finding_id=finding.id,
        outline_id=finding.outline_id,
        patient_id=chart.patient.id,
        fold=fold,
        site=study.site,
        label=label.verdict.call if label else None,
        judges=label is not None and (outcome or label.imported or label.blind),
        outcome=outcome,
        trains=not held_out,
        earlier=tuple(other for date, other in visits if "" < date < study.date and not finding.provisional),
        has_image=finding.centre_lps_mm is not None,
    )
