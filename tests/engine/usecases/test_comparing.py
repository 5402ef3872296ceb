import pytest

from greyzone.domain.assessment import Subject
from greyzone.domain.marks import Mark
from greyzone.domain.records import Presence
from greyzone.imaging.alignment import Alignment
from greyzone.usecases import comparing, outlining, reviewing
from greyzone.usecases.summaries import assess
from greyzone.usecases.tracking import track
from support.charts import add_study, click, row_of
from support.scans import balls

GROWING, NEW, RESOLVED = (-14, -12, 0), (14, -12, 0), (0, 14, 0)
IN_PLACE = Alignment.through((0, 0, 0), (0, 0, 0))


@pytest.fixture
def visits(desk, tmp_path):
    prior = add_study(
        desk, tmp_path / "prior", balls((GROWING, 7), (RESOLVED, 7)), StudyDate="20230102", ConvolutionKernel="B30"
    )
    current = add_study(desk, tmp_path / "current", balls((GROWING, 11), (NEW, 6.6), seed=1), ConvolutionKernel="B70")
    reviewing.answer(desk, 1, Subject.PATIENT, 1, {"setting": "lung-rads"})
    return current, prior


def mark_and_confirm(desk, opened, point):
    finding_id = click(desk, opened, point)
    reviewing.answer(desk, 1, Subject.FINDING, finding_id, {"feature": "none"})
    return finding_id


def card(desk, opened, finding_id):
    chart = desk.chart(1)
    assessment = assess(chart, chart.study(opened.study_id)).findings[finding_id]
    return assessment, " ".join(line.text for section in assessment.sections for line in section.lines)


def test_growth_and_category_are_provisional_until_the_match_is_accepted(desk, visits):
    current, prior = visits
    finding_id = mark_and_confirm(desk, current, GROWING)
    assert "needs its match in the prior of 2023-01-02" in card(desk, current, finding_id)[1]
    track(desk, current, prior, IN_PLACE)
    assert row_of(desk, current).category == "Lung-RADS 4B (provisional)"
    assert all(
        words in card(desk, current, finding_id)[1]
        for words in ("Growing solid", "365 days", "Beyond", "kernel B30 → B70")
    )
    comparing.accept(desk, 1, finding_id, [current.study_id, prior.study_id])
    assert row_of(desk, current).category == "Lung-RADS 4B"


def test_a_nodule_that_the_scan_cuts_off_does_not_just_read_as_shrinking(desk, tmp_path):
    whole = balls((GROWING, 12))
    prior = add_study(desk, tmp_path / "prior", whole, StudyDate="20230102")
    current = add_study(desk, tmp_path / "current", whole.cropped((slice(0, 26), slice(0, 80), slice(0, 80))))
    before, now = mark_and_confirm(desk, prior, GROWING), outlining.mark(desk, current, Mark(GROWING, insist=True))
    comparing.relink(desk, 1, before, current.study_id, now)
    assert "edge of the scan" not in card(desk, prior, before)[1]
    assert all(words in card(desk, current, now)[1] for words in ("edge of the scan", "change may be untrue"))


def test_new_and_resolved_nodules_are_told_apart(desk, visits):
    current, prior = visits
    resolved, new = mark_and_confirm(desk, prior, RESOLVED), mark_and_confirm(desk, current, NEW)
    track(desk, current, prior, IN_PLACE)
    absences = desk.chart(1).absences
    assert absences[new, prior.study_id].presence is absences[resolved, current.study_id].presence is Presence.ABSENT
    assessment, text = card(desk, current, new)
    assert (assessment.category.name, bool(assessment.conflict), "New solid" in text) == ("4A", True, True)


def test_nodules_marked_at_both_visits_are_joined_under_the_first_number(desk, visits):
    current, prior = visits
    click(desk, prior, GROWING), click(desk, current, GROWING)
    track(desk, current, prior, IN_PLACE)
    assert [finding.number for finding in desk.chart(1).findings] == [1, 1]


def test_undoing_a_mark_takes_its_automatic_match_with_it(desk, visits):
    current, prior = visits
    click(desk, current, GROWING)
    track(desk, current, prior, IN_PLACE)
    assert len(desk.chart(1).findings) == 2
    reviewing.undo(desk, 1)
    assert desk.chart(1).findings == ()


def test_the_reader_s_relink_is_never_overruled(desk, visits):
    current, prior = visits
    finding_id = mark_and_confirm(desk, current, GROWING)
    track(desk, current, prior, IN_PLACE)
    comparing.relink(desk, 1, finding_id, prior.study_id, Presence.ABSENT)
    track(desk, current, prior, IN_PLACE)
    assert "New solid" in card(desk, current, finding_id)[1]
    other = click(desk, prior, RESOLVED)
    comparing.relink(desk, 1, finding_id, prior.study_id, other)
    assert desk.chart(1).lesion_at(finding_id, prior.study_id).id == other


def test_a_deleted_match_is_not_made_again(desk, visits):
    current, prior = visits
    finding_id = mark_and_confirm(desk, current, GROWING)
    track(desk, current, prior, IN_PLACE)
    reviewing.delete(desk, 1, desk.chart(1).lesion_at(finding_id, prior.study_id).id)
    track(desk, current, prior, IN_PLACE)
    assert [finding.id for finding in desk.chart(1).findings] == [finding_id]
    assert row_of(desk, current).category == "Needs input"


def test_a_reported_prior_category_and_an_override_are_used(desk, tmp_path):
    prior = add_study(desk, tmp_path / "prior", balls((GROWING, 10)), StudyDate="20230601")
    current = add_study(desk, tmp_path / "current", balls((GROWING, 10), seed=1))
    reviewing.answer(desk, 1, Subject.PATIENT, 1, {"setting": "lung-rads"})
    finding_id = mark_and_confirm(desk, current, GROWING)
    track(desk, current, prior, IN_PLACE)
    categories = [card(desk, current, finding_id)[0].category.name]
    for subject_id, category in ((desk.chart(1).lesion_at(finding_id, prior.study_id).id, "3"), (finding_id, "4X")):
        reviewing.answer(desk, 1, Subject.FINDING, subject_id, {"lung-rads_category": category})
        categories.append(card(desk, current, finding_id)[0].category.name)
    assert categories == ["3", "2", "4X"]


def test_a_negative_call_on_a_category_3_nodule_is_a_conflict(desk, tmp_path):
    opened = add_study(desk, tmp_path / "scan", balls((GROWING, 6, 1200)))
    finding_id = mark_and_confirm(desk, opened, GROWING)
    flags = [row_of(desk, opened).sensitive_flag]
    reviewing.answer(desk, 1, Subject.PATIENT, 1, {"setting": "lung-rads"})
    flags.append(row_of(desk, opened).sensitive_flag)
    reviewing.answer(desk, 1, Subject.FINDING, finding_id, {"feature": "benign calcification or fat"})
    assert [*flags, row_of(desk, opened).sensitive_flag] == ["negative", "conflict", "negative"]


def test_an_outside_study_becomes_a_prior_once_linked_and_dated_and_can_be_unlinked(desk, tmp_path):
    current = add_study(desk, tmp_path / "current", balls())
    outside = add_study(desk, tmp_path / "outside", balls(seed=1), PatientID="elsewhere", StudyDate="")

    def prior():
        chart = desk.chart(current.patient_id)
        return comparing.prior_to_show(chart, chart.study(current.study_id))

    comparing.link_study(desk, outside.study_id, current.patient_id)
    assert prior() is None
    reviewing.answer(desk, current.patient_id, Subject.STUDY, outside.study_id, {"date": "2022-05-06"})
    assert prior().id == outside.study_id
    assert comparing.link_study(desk, outside.study_id, None) == outside.patient_id
    assert reviewing.undo(desk, current.patient_id) is None
    assert prior() is None


def test_a_copy_of_a_study_is_not_its_prior(desk, tmp_path):
    current = add_study(desk, tmp_path / "current", balls())
    add_study(desk, tmp_path / "copy", balls(), StudyDate="20200101")
    chart = desk.chart(1)
    assert comparing.prior_to_show(chart, chart.study(current.study_id)) is None
