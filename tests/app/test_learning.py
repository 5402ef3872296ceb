"""Labelling and retraining through the window."""

from greyzone.domain.records import Verdict
from greyzone.imaging.volume_files import write_nifti
from support.driver import LEFT
from support.scans import balls
from support.workspaces import WORDS, lidc_rows, write_table


def test_labels_lead_to_a_promotion_new_flags_and_a_rollback(start, data, tmp_path):
    rows = lidc_rows(data)[:330]
    # A far stricter reader than LIDC's, who has labelled all but the last 30.
    strict = [WORDS[(float(row["rating_mean"]) > 1.6) + (float(row["rating_mean"]) > 2.6)] for row in rows]
    app = start()
    app.add(
        write_table(
            tmp_path / "table.csv", [row | {"label": strict[k] if k < 300 else ""} for k, row in enumerate(rows)]
        )
    )

    app.press("Ctrl+K")
    walk = app.state.labelling
    assert (len(walk.queue), app.field("call")) == (30, None)
    app.press("K")
    app.press("X")
    app.press("Ctrl+Z")
    assert (walk.place, app.review.selected.label) == (1, None)
    for _ in range(5):
        app.press({"negative": "N", "unsure": "U", "positive": "P"}[strict[app.review.selected.id - 1]])
    given = [app.desk.chart(case.patient_id).finding(case.finding_id).label for case in walk.queue[:7]]
    assert [label and label.reader for label in given] == [None, *["first reader"] * 5, None]
    assert [label.blind for label in given[2:6]] == [True] * 4

    def flags():
        return {row.study_id: row.sensitive_flag for row in app.state.worklist.all_rows}

    before, screen = flags(), app.window.models
    app.press("Ctrl+M")
    assert "Learn from your labels" in screen.plan.text()
    app.qtbot.mouseClick(screen.retrain, LEFT)
    app.qtbot.waitUntil(lambda: bool(app.state.models.curves), timeout=120_000)
    app.state.open(app.state.worklist.rows[0])
    app.qtbot.waitUntil(lambda: app.review.is_open and app.review.visits[0].volume is not None)
    app.qtbot.keyClick(app.window, "U")
    app.qtbot.waitUntil(
        lambda: any(own.verdict is Verdict.UNSURE and not own.imported for own in app.review.selected.labels)
    )
    assert app.state.models.step is not None  # That label was saved while training went on.
    app.settle()

    app.press("Ctrl+M")
    assert screen.message.text().startswith("The new model is now active")
    assert (screen.history.rowCount(), screen.changes.rowCount() > 0) == (2, True)
    assert list(flags().values()).count("positive") > 1.5 * list(before.values()).count("positive")
    app.qtbot.mouseClick(screen.roll_back, LEFT)
    app.settle()
    assert flags() == before


def test_cancelling_leaves_the_active_model(start, tmp_path):
    from support.workspaces import strict_brain_table

    app = start()
    app.add(strict_brain_table(tmp_path / "table.csv", 30, 0))
    app.press("Ctrl+M")
    for button in (app.window.models.retrain, app.window.models.cancel):
        app.qtbot.mouseClick(button, LEFT)
    app.settle()
    assert ("cancelled" in app.window.models.message.text(), app.window.models.history.rowCount()) == (True, 1)


def test_studies_that_need_marking_come_positives_first_and_take_the_table_s_label(start, tmp_path):
    labels = (("benign", "opinion"), ("malignant", "outcome"), ("malignant", "opinion"))
    for k in range(3):
        write_nifti(balls(((0, 0, 0), 9), seed=k), tmp_path / f"{k}.nii")
    rows = [
        {"id": k, "patient": f"p{k}", "image": f"{k}.nii", "label": label, "label_source": source}
        for k, (label, source) in enumerate(labels)
    ]
    app = start()
    app.add(write_table(tmp_path / "table.csv", rows))
    app.state.worklist.set_filter("Needs marking")
    assert [row.external_id for row in app.state.worklist.rows] == ["p1", "p2", "p0"]
    app.open(external_id="p1")
    app.click((0, 0, 0))
    assert (app.review.selected.label.verdict, app.review.selected.label.kind) == ("positive", "outcome")
    app.press("D")
    assert app.review.chart.patient.external_id == "p2"
    app.press("Ctrl+M")
    assert "2 studies need marking" in app.window.models.plan.text()
