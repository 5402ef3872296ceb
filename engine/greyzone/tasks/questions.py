"""Questions that more than one task asks."""

from greyzone.domain.assessment import Question, Subject
from greyzone.domain.records import Chart, Study


def age_and_sex(chart: Chart, study: Study, *, optional: bool = False) -> tuple[Question, Question]:
    age = "" if study.age_years is None else f"{study.age_years:g}"
    sexes = {"F": "female", "M": "male"}
    return (
        Question(Subject.STUDY, study.id, "age", "Age at scan", answer=age, limits=(1, 120), optional=optional),
        Question(Subject.PATIENT, chart.patient.id, "sex", "Sex", sexes, chart.patient.sex, optional=optional),
    )
