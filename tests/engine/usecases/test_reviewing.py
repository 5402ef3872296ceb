import pytest

from greyzone import Refusal
from greyzone.domain.records import LabelKind, Verdict
from greyzone.imaging.painting import Stroke
from greyzone.usecases import outlining, reviewing
from greyzone.usecases.desk import Desk
from support.charts import add_study, click, row_of
from support.scans import balls


@pytest.fixture
def opened(desk, tmp_path):
    return add_study(desk, tmp_path / "scan", balls(((-12, 0, 0), 9), ((12, 0, 0), 6)))


def only(desk):
    (finding,) = desk.chart(1).findings
    return finding


def test_undo_appends_and_brings_back_each_earlier_state(desk, opened):
    finding_id = click(desk, opened, (-12, 0, 0))
    states = [desk.chart(1).findings]
    for step in (
        lambda: reviewing.label(desk, 1, finding_id, Verdict.UNSURE),
        lambda: outlining.paint(desk, opened, finding_id, Stroke(((-12, 5, 0),), 3, 0, erase=False)),
        lambda: reviewing.label(desk, 1, finding_id, Verdict.POSITIVE),
        lambda: reviewing.delete(desk, 1, finding_id),
    ):
        step()
        states.append(desk.chart(1).findings)
    assert states[2][0].measurements["volume_mm3"] > states[1][0].measurements["volume_mm3"]
    assert states[2][0].score.value != states[1][0].score.value
    for expected in [*reversed(states[:-1]), ()]:
        assert reviewing.undo(desk, 1)
        assert desk.chart(1).findings == expected
    assert reviewing.undo(desk, 1) is None
    assert desk.database.value("SELECT COUNT(*) FROM labels") == 2


def test_a_number_is_never_reused_and_a_second_click_marks_nothing_new(desk, opened):
    reviewing.delete(desk, 1, click(desk, opened, (-12, 0, 0)))
    assert click(desk, opened, (12, 0, 0)) == click(desk, opened, (12.5, 1, 0))
    assert only(desk).number == 2


def test_a_label_is_blind_only_before_that_reader_saw_the_call(desk, opened):
    finding_id = click(desk, opened, (-12, 0, 0))
    reviewing.note_calls_seen(desk, [only(desk)])
    reviewing.label(desk, 1, finding_id, Verdict.POSITIVE)
    with Desk(desk.folder, reader="second reader") as other:
        reviewing.label(other, 1, finding_id, Verdict.NEGATIVE)
    assert [(x.reader, x.verdict, x.blind) for x in only(desk).labels] == [
        ("first reader", "positive", False),
        ("second reader", "negative", True),
    ]


def test_an_outcome_outranks_a_later_opinion(desk, opened):
    finding_id = click(desk, opened, (-12, 0, 0))
    reviewing.label(desk, 1, finding_id, Verdict.POSITIVE, LabelKind.OUTCOME)
    reviewing.label(desk, 1, finding_id, Verdict.NEGATIVE)
    assert only(desk).label.verdict is Verdict.POSITIVE


def test_only_the_reader_clears_a_study_and_a_later_mark_takes_that_back(desk, opened):
    assert row_of(desk, opened).sensitive_flag == "not analysed"
    reviewing.state_clear(desk, 1, opened.study_id)
    reviewing.finish(desk, 1, opened.study_id)
    assert (row_of(desk, opened).sensitive_flag, row_of(desk, opened).reviewed) == ("clear", True)
    finding_id = click(desk, opened, (-12, 0, 0))
    with pytest.raises(Refusal, match="has a marked nodule"):
        reviewing.state_clear(desk, 1, opened.study_id)
    reviewing.label(desk, 1, finding_id, Verdict.NOT_A_LESION)
    assert (row_of(desk, opened).sensitive_flag, row_of(desk, opened).reviewed) == ("not analysed", False)


def test_the_eraser_cannot_leave_an_empty_outline(desk, opened):
    finding_id = click(desk, opened, (12, 0, 0))
    with pytest.raises(Refusal, match="whole outline"):
        for z in range(-5, 6):
            outlining.paint(desk, opened, finding_id, Stroke(((12, 0, z),), 10, 0, erase=True))
    assert only(desk).measurements["volume_mm3"] > 0
