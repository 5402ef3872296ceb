import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QAbstractButton, QLabel

from greyzone.imaging.geometry import Geometry
from greyzone_app.rendering.process import NO_OPENGL, probe_opengl
from support.dicom import noise, write_series, write_volume
from support.driver import LEFT
from support.scans import balls

LEFT_FRONT_TOP = (14.0, -12.0, 16.0)
LYING = {
    "head first, supine": [(0, 0, 1.25), (0, 0.7, 0), (0.7, 0, 0)],
    "feet first": [(0, 0, -1.25), (0, 0.7, 0), (-0.7, 0, 0)],
    "prone": [(0, 0, 1.25), (0, -0.7, 0), (-0.7, 0, 0)],
    "sagittal": [(-1.25, 0, 0), (0, 0, -0.7), (0, 0.7, 0)],
    "tilted gantry": [(0, 0, 1.25), (0, 0.68, -0.17), (0.7, 0, 0)],
}


@pytest.fixture
def app(start, tmp_path):
    driver = start()
    driver.add(write_volume(tmp_path / "scan", balls((LEFT_FRONT_TOP, 10), ((-12, 10, 0), 8))))
    driver.open(findings=0)
    return driver


@pytest.mark.parametrize("lying", LYING)
def test_anatomy_is_where_the_side_letters_say(start, tmp_path, lying):
    app = start()
    grid = Geometry.centred((48, 80, 80), (0, 0, 0), np.array(LYING[lying]))
    app.add(write_volume(tmp_path / "scan", balls((LEFT_FRONT_TOP, 10), grid=grid)))
    app.open(findings=0)
    app.press("T", "H")
    for axis, letters, right, down in ((0, "RLAP", 1, -1), (1, "RLHF", 1, -1), (2, "APHF", -1, -1)):
        pane = app.pane(axis=axis)
        at = app.pixel(pane, LEFT_FRONT_TOP)
        offset = at - pane.rect().center()
        assert ("".join(pane.projection().side_letters()), np.sign(offset.x()), np.sign(offset.y())) == (
            letters,
            right,
            down,
        )
        assert pane.grab().toImage().pixelColor(at).red() > 200


def test_the_mouse_windows_pans_and_zooms_and_space_resets(app):
    pane, visit, viewport = app.pane(), app.review.visits[0], app.state.viewport
    at = app.pixel(pane, LEFT_FRONT_TOP)
    under = pane.projection().to_patient(QPointF(at))
    app.wheel(pane, 3, Qt.KeyboardModifier.ControlModifier, at)
    assert (viewport.zoom, app.pixel(pane, under)) == (pytest.approx(1.2**3), at)
    for button in (Qt.MouseButton.MiddleButton, Qt.MouseButton.RightButton):
        app.qtbot.mousePress(pane, button, pos=at)
        app.qtbot.mouseMove(pane, at + QPoint(40, 30))
        app.qtbot.mouseRelease(pane, button, pos=at + QPoint(40, 30))
    assert app.pixel(pane, under) == at + QPoint(40, 30)
    assert viewport.window_of(visit).width > 1500
    app.press("2")
    assert (viewport.window_of(visit).level, viewport.window_of(visit).width) == (40, 400)
    app.press("Space")
    assert (app.pixel(pane, LEFT_FRONT_TOP), viewport.window_of(visit).name, app.review.chart.findings) == (
        at,
        "Lung",
        (),
    )


def test_without_smoothing_a_voxel_is_one_shade(app):
    def shades():
        pane, grid = app.pane(), app.review.visits[0].volume.geometry
        index = grid.nearest_index((-12 + 4, 10, 0))  # On the rim of a ball
        points = (app.pixel(pane, grid.to_lps(index + np.array([0, 0, step]))) for step in (-0.3, 0, 0.3))
        return {pane.grab().toImage().pixelColor(point).red() for point in points}

    app.press("H")
    assert len(shades()) == 3
    app.press("G")
    assert len(shades()) == 1


def test_the_image_number_is_shown_in_the_plane_that_was_acquired(start, tmp_path):
    app = start()
    app.add(
        write_volume(
            tmp_path / "scan", balls(grid=Geometry.centred((9, 20, 20), (0, 0, 0), np.array(LYING["sagittal"])))
        )
    )
    app.open(findings=0)
    app.press("T")
    app.pixel(app.pane(axis=2), (2.5, 0, 0))
    assert [app.pane(axis=axis).image_caption().split(" (")[0][:4] for axis in range(3)] == ["Axia", "Coro", "Im 3"]


def test_the_ruler_measures_patient_millimetres(app):
    app.press("R")
    app.drag((0, 0, 0), (12, 16, 0))
    assert app.review.visits[0].rulers[0].length_mm == pytest.approx(20, abs=0.2)


def test_a_double_click_maximises_and_marks_nothing(app):
    app.press("T")
    pane = app.pane()
    at = app.pixel(pane, LEFT_FRONT_TOP)
    app.qtbot.mouseClick(pane, LEFT, pos=at)
    app.qtbot.mouseDClick(pane, LEFT, pos=at)
    app.settle()
    assert (app.pane(axis=1).isVisible(), pane.isVisible(), app.review.chart.findings, app.notice) == (
        False,
        True,
        (),
        "",
    )


def test_a_label_key_never_lands_on_the_finding_before_a_pending_click(app):
    app.click(LEFT_FRONT_TOP)
    app.qtbot.mouseClick(app.pane(), LEFT, pos=app.pixel(app.pane(), (-12, 10, 0)))
    app.press("P")
    assert app.review.chart.findings[0].label is None


def test_the_slab_shows_what_lies_in_the_next_slices(app):
    pane = app.pane()
    app.press("H")
    at = app.pixel(pane, np.add(LEFT_FRONT_TOP, (0, 0, 8)))
    plain = pane.grab().toImage().pixelColor(at).red()
    app.press("M")
    assert plain < 120 < 200 < pane.grab().toImage().pixelColor(at).red()


def test_the_3d_view_draws_findings_and_a_click_selects_one(app):
    if not probe_opengl()[0]:
        pytest.skip("needs OpenGL")
    app.click(LEFT_FRONT_TOP)
    app.click((-12, 10, 0))
    app.press("V")
    picture = app.state.volume_view.picture.astype(int)
    warm = np.argwhere(picture[..., 0] > picture[..., 2] + 40)
    row, column = warm[warm[:, 1] > picture.shape[1] / 2].mean(axis=0)
    assert row < picture.shape[0] / 2  # The patient's left and top are the picture's right and top.
    app.state.volume_view.pick(column, row)
    app.settle()
    assert app.review.selected.number == 1


def test_without_opengl_the_pane_says_why_and_review_goes_on(app, monkeypatch):
    monkeypatch.setenv("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/nowhere")
    monkeypatch.delenv("DISPLAY", raising=False)
    if probe_opengl()[0]:
        pytest.skip("OpenGL cannot be switched off here")
    app.press("V")
    app.click(LEFT_FRONT_TOP)
    assert (app.state.volume_view.status, app.review.selected.number) == (NO_OPENGL, 1)


def test_users_text_is_never_read_as_markup(start, tmp_path):
    app = start()
    app.add(write_series(tmp_path / "scan", noise(), PatientName="<b>A&B</b>", SeriesDescription="<img src=x>&c"))
    table = app.window.worklist.table.model()
    assert "<b>" not in table.data(table.index(0, 2), Qt.ItemDataRole.ToolTipRole)
    app.open(findings=0)
    assert {label.textFormat() for label in app.window.findChildren(QLabel) if label.text()} == {
        Qt.TextFormat.PlainText
    }
    assert any(button.text().startswith("<img src=x>&&c") for button in app.window.findChildren(QAbstractButton))


def test_a_scan_that_has_gone_says_so(start, tmp_path):
    app = start()
    app.add(write_series(tmp_path / "scan", noise()))
    (tmp_path / "scan").rename(tmp_path / "gone")
    app.open(findings=0)
    assert "no longer at" in app.review.visits[0].status


def test_the_worklist_searches_filters_and_sorts(start, tmp_path):
    app = start()
    app.add(
        *(
            write_series(tmp_path / name, noise(seed=k), PatientID=name, StudyInstanceUID=f"1.{k}")
            for k, name in enumerate(("b2", "a1", "b1"))
        )
    )
    app.window.worklist.table.sortByColumn(3, Qt.SortOrder.AscendingOrder)
    app.qtbot.keyClicks(app.window.worklist.search, "B")
    assert [row.external_id for row in app.state.worklist.rows] == ["b1", "b2"]
    app.state.worklist.set_filter("Reviewed")
    assert app.window.worklist.table.model().rowCount() == 0


def test_no_two_actions_share_a_key(start):
    keys = [command.shortcut for command in start().window.commands.declared if command.shortcut]
    assert len(keys) == len(set(keys))
