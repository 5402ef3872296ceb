import io
import sqlite3

import pytest
from pypdf import PdfReader

from greyzone.domain.assessment import Subject
from greyzone.domain.calls import Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.records import Verdict
from greyzone.exchange.report_text import report_text
from greyzone.usecases import comparing, reviewing, signing
from greyzone.usecases.desk import active_card
from greyzone.usecases.tracking import track
from support.studies import LARGE, marked, opened, write_study
from support.workspaces import import_table, write_table


def draft(desk, study):
    return signing.draft(desk, study.study_id, Strategy.SENSITIVE)


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages).split())


@pytest.fixture
def study(desk, tmp_path):
    study, _ = marked(desk, write_study(tmp_path / "scan"))
    reviewing.answer(desk, study.patient_id, Subject.PATIENT, study.patient_id, {"setting": "lung-rads"})
    return study


def test_a_report_has_the_measurements_the_guideline_the_model_and_only_real_findings(desk, study):
    large, small = desk.chart(study.patient_id).findings
    reviewing.answer(desk, study.patient_id, Subject.FINDING, large.id, {"feature": "none"})
    reviewing.label(desk, study.patient_id, large.id, Verdict.POSITIVE)
    reviewing.label(desk, study.patient_id, small.id, Verdict.NOT_A_LESION)
    text = report_text(draft(desk, study).shown)
    # A solid nodule of 12 mm at baseline is 4A.
    for words in ("DRAFT", "Lung-RADS 4A", f"{large.measurements['volume_mm3']:,.0f} mm³", "positive (first reader)"):
        assert words in text
    assert f"{active_card(desk.folder, 'lung').version}, Sensitive (c-a)" in text
    assert "not a medical device" in text
    assert "nodule 2" not in text.lower()


def test_a_signed_report_never_changes_and_a_correction_is_an_addendum(desk, study):
    signing.sign(desk, draft(desk, study))
    signed = draft(desk, study)
    pdf = signing.pdf_of(desk, signed.shown)
    assert not signed.outdated
    reviewing.delete(desk, study.patient_id, desk.chart(study.patient_id).findings[0].id)
    later = signing.draft(desk, study.study_id, Strategy.SPECIFIC)
    assert later.outdated
    assert signing.pdf_of(desk, later.shown) == pdf
    with pytest.raises(Refusal, match="addendum"):
        signing.sign(desk, later)
    with pytest.raises(sqlite3.IntegrityError):
        desk.database.execute("UPDATE reports SET content = ''")
    signing.sign(desk, later, "The larger one was a vessel.")
    first, addendum = draft(desk, study).signed
    assert first == signed.signed[0]
    assert (len(first.findings), len(addendum.findings), addendum.heading) == (2, 1, "Addendum 1")


def test_what_changed_after_the_reader_saw_the_draft_is_not_signed(desk, study):
    seen = draft(desk, study)
    reviewing.delete(desk, study.patient_id, desk.chart(study.patient_id).findings[0].id)
    with pytest.raises(Refusal, match="changed"):
        signing.sign(desk, seen)
    assert not draft(desk, study).signed


def test_growth_is_signed_only_once_its_match_is_accepted(desk, tmp_path):
    prior = opened(desk, write_study(tmp_path / "prior", "20240310", large_mm=9))
    study, (finding_id,) = marked(desk, write_study(tmp_path / "now"), [LARGE])
    chart = desk.chart(study.patient_id)
    now, before = chart.study(study.study_id), chart.study(prior.study_id)
    comparing.align_by_point(desk, study.patient_id, now, (now.series[0], before.series[0]), (LARGE, LARGE))
    now = desk.chart(study.patient_id).study(study.study_id)
    track(desk, study, prior, comparing.alignment_between(desk, now, now.series[0], before.series[0]))
    with pytest.raises(Refusal, match="2024-03-10 is provisional"):
        signing.sign(desk, draft(desk, study))
    comparing.accept(desk, study.patient_id, finding_id, [prior.study_id])
    report = signing.sign(desk, draft(desk, study))
    assert draft(desk, study).signed == (report,)
    text = text_of(signing.pdf_of(desk, (report,)))
    assert all(words in text for words in ("365 days", "Doubling", "Prior 2024-03-10", "Current 2025-03-10"))


def test_an_unmarked_study_is_signed_only_as_stated_clear(desk, tmp_path):
    study = opened(desk, write_study(tmp_path / "scan"))
    with pytest.raises(Refusal, match="No nodule has been accepted"):
        signing.sign(desk, draft(desk, study))
    reviewing.state_clear(desk, study.patient_id, study.study_id)
    assert "No nodules, as the reader stated" in report_text([signing.sign(desk, draft(desk, study))])


def test_a_pdf_holds_names_in_any_script_and_markup_as_text(desk, study):
    comment = "<b>bold</b> & <img src='x'/> ก\n" + "A long comment. " * 900
    report = signing.sign(desk, draft(desk, study), comment)
    text = text_of(signing.pdf_of(desk, (report,)))
    assert "ÑúñezZoë王小明" in text.replace(" ", "")
    assert "<b>bold</b> & <img src='x'/> [U+0E01]" in text


def test_reading_a_report_unblinds_the_reader(desk, study):
    draft(desk, study)
    finding = desk.chart(study.patient_id).findings[0]
    reviewing.label(desk, study.patient_id, finding.id, Verdict.UNSURE)
    assert not desk.chart(study.patient_id).findings[0].label.blind


def test_the_command_reports_a_head_with_percentile_mta_and_rate(desk, run, tmp_path):
    visits = [("2022-01-01", 70, 3600), ("2024-01-01", 72, 3240)]
    rows = [
        {"id": day, "patient": "synthetic", "left_mm3": mm3, "right_mm3": mm3, "icv_mm3": 1450000}
        | {"age": age, "sex": "F", "date": day, "lesion": 1}
        for day, age, mm3 in visits
    ]
    import_table(desk, write_table(tmp_path / "heads.csv", rows), "brain")
    study = run("studies")[1]["studies"][-1]
    finding = desk.chart(study["patient_id"]).findings[-1]
    reviewing.answer(desk, study["patient_id"], Subject.FINDING, finding.id, {"mta_left": "3"})
    code, said, _ = run("report", study["study_id"], "--sign", "A Reader", "--pdf", tmp_path / "report.pdf")
    assert (code, said["signed"]) == (0, True)
    for words in ("3,240 mm³", "Percentile", "moderate loss of height", "loss a year", "not a diagnosis", "A Reader"):
        assert words in said["text"]
        assert words in text_of((tmp_path / "report.pdf").read_bytes())
    assert run("report", study["study_id"], "--dicom", tmp_path / "out")[0] == 1
    assert "no study 99" in run("report", 99)[2]
