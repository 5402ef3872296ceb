"""From the archive to a signed report and back, and the care of the workspace."""

import io

import pytest
from pydicom import dcmread
from PySide6.QtWidgets import QApplication, QInputDialog, QMessageBox

from greyzone_app.screens.archive_form import ArchiveForm
from greyzone_app.screens.pacs_dialog import PacsDialog
from greyzone_app.screens.report_dialog import ReportDialog
from support.results import errors_in, outside_tool, points_of_segment, same_voxels
from support.studies import LARGE, write_study


@pytest.mark.parametrize("protocol", ["dimse", "web"])
def test_a_study_is_retrieved_reviewed_signed_and_sent(start, orthanc, tmp_path, protocol):
    server = orthanc()
    server.upload(write_study(tmp_path / "now", AccessionNumber="A2"), write_study(tmp_path / "prior", "20240310", 9))
    app = start()
    app.press("Ctrl+P")
    search = app.dialog(PacsDialog)
    app.push(search, "Add…")
    form = app.dialog(ArchiveForm)
    app.push(form, "Save")
    assert "address such as" in form.problem.text()
    form.address.setText(server.addresses[protocol])
    app.push(form, "Save")
    search.accession.setText("A2")
    for caption in ("Search", "Select all", "Retrieve the selected"):
        app.push(search, caption)
    app.open(date="2025-03-10")
    app.press("Ctrl+Shift+P")
    assert [app.review.chart.study(visit.study_id).date for visit in app.review.visits] == ["2025-03-10", "2024-03-10"]

    app.press("Ctrl+L")
    app.click(LARGE)
    app.press("P", "Ctrl+R")
    assert not app.dialog(ReportDialog).sign.isEnabled()
    app.push(app.dialog(ReportDialog), "Close")
    app.press("A", "Ctrl+R")
    report = app.dialog(ReportDialog)
    for caption in ("Sign as first reader", "Copy the text", "Send to PACS"):
        app.push(report, caption)
    assert report.news.text() == "Sent to PACS."
    assert all(words in QApplication.clipboard().text() for words in ("王 小明", "Doubling", "Signed by first reader"))
    assert [row.signed for row in app.state.worklist.rows if row.date == "2025-03-10"] == [True]

    (seg,), (sr,) = server.files_of("SEG"), server.files_of("SR")
    outline = app.desk.sample(app.review.selected.outline_id).outline
    assert same_voxels(points_of_segment(dcmread(io.BytesIO(seg)), 1), outline.nonzero_lps_mm())
    for content in (seg, sr):
        (path := tmp_path / "stored.dcm").write_bytes(content)
        assert errors_in(path) == []
    assert outside_tool("dsrdump", path)[0] == 0


def test_a_patient_is_named_split_rejoined_backed_up_and_removed(start, tmp_path):
    app = start()
    app.add(write_study(tmp_path / "now"), write_study(tmp_path / "prior", "20240310"))

    def patients():
        return sorted((row.name, row.patient_id) for row in app.state.worklist.rows)

    joined = patients()
    app.command("split")
    app.command("name")
    app.dialog(QInputDialog).setTextValue("<b>Synthetic</b>")
    app.push(app.dialog(QInputDialog), "OK")
    assert patients() == [("<b>Synthetic</b>", 2), joined[0]]
    app.command("unlink")
    assert patients() == joined

    app.state.housekeeping.back_up(tmp_path / "backup.zip")
    app.command("remove")
    assert "2 studies" in app.dialog(QMessageBox).text()
    app.push(app.dialog(QMessageBox), "Yes")
    assert patients() == []
    restored = []
    app.state.housekeeping.restore(tmp_path / "backup.zip", tmp_path / "restored", restored.append)
    app.settle()
    assert restored == [tmp_path / "restored"]


def test_an_unexpected_error_is_shown_and_logged_without_its_words(start, tmp_path):
    app = start()
    app.state.context.edits.run(lambda: {}["MRN-" + "4711"])
    with pytest.raises(KeyError):
        app.settle()
    assert "Your earlier work is saved" in app.dialog(QMessageBox).text()
    log = (tmp_path / "workspace" / "greyzone.log").read_text()
    assert "KeyError" in log
    assert "test_hospital.py" in log
    assert "4711" not in log
