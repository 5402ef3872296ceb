"""Whole pieces of a reader's work, from import to restart."""

import numpy as np
import pytest

from greyzone.domain.calls import Strategy
from greyzone.domain.records import Verdict
from greyzone.tasks.lung.phantom import PhantomNodule, chest, position
from support.dicom import write_volume
from support.driver import LEFT

LARGE, MIDDLING, SMALL = (72.25, 77.11, -191.5), (-47.51, -30.35, -169.0), (23.86, -47.58, -171.5)
CLEAR_LUNG = (-90.0, 20.0, -191.5)


def test_a_real_nodule_is_reviewed_from_click_to_restart(start, data):
    app = start()
    app.add(data / "lidc-scans" / "LIDC-IDRI-0003.zip", data / "lidc-scans" / "LIDC-IDRI-0001")
    assert [row.sensitive_flag for row in app.state.worklist.rows] == ["not analysed"] * 2
    app.open(external_id="LIDC-IDRI-0003")
    assert "searches for no others" in app.card

    app.click(CLEAR_LUNG)
    assert "No nodule was found" in app.notice
    app.press("I")
    assert app.review.selected.number == 1
    app.press("Del")

    app.click(LARGE)
    first = app.review.selected
    assert first.measurements["volume_mm3"] == pytest.approx(5452, rel=0.3)
    assert app.field("call").text() == "Positive"
    app.press("B")
    app.drag(LARGE, np.add(LARGE, (-22, 0, 0)))
    brushed = app.review.selected
    assert brushed.measurements["volume_mm3"] > first.measurements["volume_mm3"]
    assert brushed.score.value != first.score.value
    app.press("E")
    app.drag(LARGE, np.add(LARGE, (0, 5, 0)))
    assert app.review.selected.measurements["volume_mm3"] < brushed.measurements["volume_mm3"]
    app.press("Ctrl+Z", "Ctrl+Z", "N", "Ctrl+Z", "P")
    assert app.review.selected.outline_id == first.outline_id

    app.press("O")
    app.drag(np.add(MIDDLING, (-7, 0, 0)), np.add(MIDDLING, (7, 0, 0)))
    assert app.review.selected.measurements["volume_mm3"] == pytest.approx(1184, rel=0.25)
    app.choose("type", "part-solid")
    app.press("U")
    app.click(SMALL)
    flags = {}
    for strategy in (Strategy.SPECIFIC, Strategy.SENSITIVE):
        app.qtbot.mouseClick(app.window.strategy.buttons[strategy], LEFT)
        flags[strategy] = [app.review.flag(finding) for finding in app.review.lesions()]
    moved = [
        pair for pair in zip(flags[Strategy.SENSITIVE], flags[Strategy.SPECIFIC], strict=True) if len(set(pair)) > 1
    ]
    assert set(moved) == {("positive", "unsure")}
    assert f"{len(moved)} finding" in app.window.statusBar().currentMessage()
    findings = app.review.chart.findings

    app.press("S", "D")
    assert app.review.chart.patient.external_id == "LIDC-IDRI-0001"
    app.press("0", "D")
    assert app.window.worklist.isVisible()

    app = start()
    assert app.state.context.preferences.strategy is Strategy.SPECIFIC
    assert [(row.sensitive_flag, row.reviewed) for row in app.state.worklist.rows] == [
        ("positive", True),
        ("clear", True),
    ]
    app.open(external_id="LIDC-IDRI-0003")
    assert app.review.chart.findings == findings
    assert [finding.label and finding.label.verdict for finding in findings] == [Verdict.POSITIVE, Verdict.UNSURE, None]
    assert (findings[1].answers["type"], len(app.review.visits[0].masks)) == ("part-solid", 3)


def test_two_visits_give_growth_and_a_category_on_the_card(start, tmp_path):
    centre, motion = (-80, -15, 40), {"shift_mm": (4, -3, 9), "breath": 0.95}
    prior = write_volume(tmp_path / "prior", chest([PhantomNodule(centre, 9)], **motion), StudyDate="20230102")
    app = start()
    app.add(prior, write_volume(tmp_path / "current", chest([PhantomNodule(centre, 9 * 2 ** (1 / 3))], seed=1)))
    app.open(date="2024-01-02")
    assert [app.review.role(app.review.chart.study(visit.study_id)) for visit in app.review.visits] == [
        "CURRENT",
        "PRIOR",
    ]

    app.click(centre)
    np.testing.assert_allclose(app.review.visits[1].cursor_lps_mm, position(centre, **motion), atol=2)
    assert "needs the setting" in app.card
    app.choose("setting", "lung-rads")
    app.press("F")
    doubling_days = float(app.card.partition("Doubling\n")[2].split()[0])
    assert doubling_days == pytest.approx(365, rel=0.2)
    assert "Growing solid" in app.card
    assert app.window.review.category.text() == "Lung-RADS 4B (provisional)"
    app.press("A")
    assert app.window.review.category.text() == app.state.worklist.rows[0].category == "Lung-RADS 4B"

    before = app.review.visits[0].cursor_lps_mm
    app.wheel(app.pane(1), 10)
    assert app.review.visits[0].cursor_lps_mm[2] - before[2] == pytest.approx(15 / 0.95, abs=2)
    app.press("L")
    before = app.review.visits[0].cursor_lps_mm
    app.wheel(app.pane(1), -20)
    assert app.review.visits[0].cursor_lps_mm is before
    offset = app.review.visits[1].cursor_lps_mm - before
    app.press("Ctrl+L")
    app.wheel(app.pane(0), 3)
    np.testing.assert_allclose(
        app.review.visits[1].cursor_lps_mm - app.review.visits[0].cursor_lps_mm, offset, atol=1e-6
    )


def test_a_real_head_goes_from_import_to_label(start, data):
    app = start()
    app.add(data / "brain-heads" / "fcp-icbm-00623.nii.gz")
    (row,) = app.state.worklist.rows
    assert (row.task, row.sensitive_flag, row.findings) == ("brain", "no call", 1)
    app.open(task="brain")
    assert (app.pane().axis, "needs the patient's age and sex" in app.card, "Provisional" in app.card) == (
        1,
        True,
        True,
    )
    app.choose("sex", "F")
    app.type("age", "48")
    assert all(words in app.card for words in ("fitted on ages 60", "Percentile", "Calibration"))
    app.type("age", "70")  # Not this person's age: it only brings the case within the model's range.
    assert app.field("call").text() == "Negative"

    before, sample = app.review.selected, app.review.snapshot.samples[app.review.selected.outline_id]
    left = sample.image.geometry.to_lps(np.argwhere(sample.mask == 1).mean(axis=0))
    app.press("E")
    app.click(left)
    after = app.review.selected.measurements
    assert (after["left_mm3"] < before.measurements["left_mm3"], after["right_mm3"]) == (
        True,
        pytest.approx(before.measurements["right_mm3"]),
    )
    app.choose("mta_left", "2")
    assert "Abnormal for age" in app.card
    app.press("A", "N")
    finding = app.review.selected
    assert (finding.provisional, finding.label.verdict, "Provisional" in app.card) == (False, Verdict.NEGATIVE, False)


def test_a_hidden_call_is_shown_only_after_a_blind_label(start, tmp_path):
    from support.scans import balls

    app = start()
    app.window.commands["hide"].trigger()
    app.add(write_volume(tmp_path / "scan", balls(((0, 0, 0), 12))))
    app.open(findings=0)
    app.click((0, 0, 0))
    assert (app.field("call"), app.state.worklist.flag(app.state.worklist.rows[0])) == (None, "hidden")
    app.press("U")
    assert app.review.selected.label.blind
    assert app.field("call").isVisible()
    app.press("P")
    assert not app.review.selected.label.blind
