"""How the open visits are looked at: crosshair, window, zoom, layout and tool, linked across them."""

from enum import StrEnum
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from greyzone.domain.assessment import WindowPreset
from greyzone.domain.records import Finding
from greyzone.imaging.geometry import Array
from greyzone_app.state.review import Review
from greyzone_app.state.visit import Visit

SLAB_MM = 10.0
_LABELLING_FIELD_MM = 140.0
_ZOOM_LIMITS = (0.5, 24.0)
_BRUSH_LIMITS_MM = (0.5, 12.0)


class Tool(StrEnum):
    OUTLINE = "Outline"
    CROSSHAIR = "Crosshair"
    BRUSH = "Brush"
    ERASER = "Eraser"
    RULER = "Ruler"


class Viewport(QObject):
    changed = Signal()
    layout_changed = Signal()
    options_changed = Signal()

    def __init__(self, review: Review) -> None:
        super().__init__(review)
        self._review = review
        self.tool = Tool.OUTLINE
        self.brush_mm = 2.0
        self.linked = self.show_outlines = self.smooth = True
        self.three_planes = self.three_d = self.slab = False
        self.axis = 0
        """The plane of the one-plane layout."""
        self.maximised: tuple[Visit, int] | None = None
        self.active: tuple[Visit, int] | None = None
        """The pane that keys act on."""
        self.zoom = 1.0
        self._preset, self._level_shift, self._width_factor = 0, 0.0, 1.0
        review.opened.connect(self._start_study)
        review.visits_changed.connect(self._forget_panes)
        review.visit_loaded.connect(self._place)
        review.chosen.connect(self.go_to)

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            setattr(self, name, value)
        if values.keys() & {"three_planes", "three_d", "axis"}:
            self.maximised = self.active = None
        if values.keys() & {"three_planes", "three_d", "axis", "maximised"}:
            self.layout_changed.emit()
        if values.get("linked"):
            self.follow_current()
        self.options_changed.emit()
        self.changed.emit()

    def window_of(self, visit: Visit) -> WindowPreset:
        """Relative to each visit's own preset, since two MRI scans share no scale."""
        preset = visit.presets[self._preset]
        name = preset.name if (self._level_shift, self._width_factor) == (0, 1) else "Custom"
        return WindowPreset(name, preset.level + self._level_shift * preset.width, preset.width * self._width_factor)

    def choose_preset(self, index: int) -> None:
        self._preset, self._level_shift, self._width_factor = index, 0.0, 1.0
        self.changed.emit()

    def drag_window(self, right_px: float, down_px: float) -> None:
        self._width_factor = float(np.clip(self._width_factor * np.exp(right_px / 300), 0.01, 20))
        self._level_shift += down_px / 500 * self._width_factor
        self.changed.emit()

    def resize_brush(self, factor: float) -> None:
        self.set(brush_mm=float(np.clip(self.brush_mm * factor, *_BRUSH_LIMITS_MM)))

    def zoom_about(self, visit: Visit, point_lps_mm: Array, factor: float) -> None:
        zoom = float(np.clip(self.zoom * factor, *_ZOOM_LIMITS))
        focus = point_lps_mm + (visit.focus_lps_mm - point_lps_mm) * self.zoom / zoom
        self.zoom = zoom
        self.move_focus(visit, focus)

    def reset(self) -> None:
        self.zoom = 1.0
        for visit in self._review.visits:
            visit.rulers.clear()
            if visit.source:
                visit.focus_lps_mm = visit.source.geometry.centre_lps_mm
        self.choose_preset(0)

    def move_cursor(self, visit: Visit, point_lps_mm: Array) -> None:
        visit.cursor_lps_mm = point_lps_mm
        for other, mapped in self._elsewhere(visit, point_lps_mm):
            other.cursor_lps_mm = mapped
        self.changed.emit()

    def move_focus(self, visit: Visit, point_lps_mm: Array) -> None:
        visit.focus_lps_mm = point_lps_mm
        for other, mapped in self._elsewhere(visit, point_lps_mm):
            other.focus_lps_mm = mapped
        self.changed.emit()

    def scroll(self, visit: Visit, axis: int, slices: int) -> None:
        if visit.volume:
            grid = visit.volume.geometry
            index = grid.to_index(visit.cursor_lps_mm)
            index[axis] = np.clip(np.rint(index[axis]) + slices, 0, grid.shape[axis] - 1)
            self.move_cursor(visit, grid.to_lps(index))

    @property
    def active_pane(self) -> tuple[Visit, int]:
        return self.active or (self._review.visits[0], self.axis)

    def scroll_active(self, slices: int) -> None:
        self.scroll(*self.active_pane, slices)

    def zoom_at_crosshair(self, factor: float) -> None:
        visit, _ = self.active_pane
        self.zoom_about(visit, visit.cursor_lps_mm, factor)

    def follow_current(self) -> None:
        for current in self._review.visits[:1]:
            self.move_focus(current, current.focus_lps_mm)
            self.move_cursor(current, current.cursor_lps_mm)

    def go_to(self, finding: Finding) -> None:
        """Every visit that shows the lesion goes to its own outline, which is truer than the registration."""
        visit = self._review.visit_of(finding.study_id)
        if visit is None or finding.centre_lps_mm is None:
            return
        self.move_cursor(visit, np.array(finding.centre_lps_mm))
        for other in self._review.visits:
            if (there := self._review.chart.lesion_at(finding.lesion_id, other.study_id)) and there.centre_lps_mm:
                other.cursor_lps_mm = np.array(there.centre_lps_mm)
            if self.zoom > 1:
                other.focus_lps_mm = other.cursor_lps_mm
        self.changed.emit()

    def _elsewhere(self, visit: Visit, point_lps_mm: Array) -> list[tuple[Visit, Array]]:
        current, *others = self._review.visits
        if not self.linked:
            return []
        if visit is not current:
            if visit.trusted_alignment is None:
                return []
            point_lps_mm = visit.trusted_alignment.inverse().map(point_lps_mm)
        mapped = [(o, o.trusted_alignment.map(point_lps_mm)) for o in others if o.trusted_alignment and o is not visit]
        return mapped if visit is current else [(current, point_lps_mm), *mapped]

    def _start_study(self) -> None:
        task = self._review.task
        self.reset()
        self.set(axis=task.default_axis, linked=True, tool=Tool.OUTLINE if task.needs_mark else Tool.CROSSHAIR)

    def _forget_panes(self) -> None:
        self.active = self.maximised = None
        self.layout_changed.emit()

    def _place(self, visit: Visit) -> None:
        if visit.source:
            visit.cursor_lps_mm = visit.focus_lps_mm = visit.source.geometry.centre_lps_mm
            if visit is self._review.visits[0]:
                field_mm = min(self._review.task.field_mm, _LABELLING_FIELD_MM if self._review.blind else np.inf)
                grid = visit.source.geometry
                self.zoom = max(1.0, float(np.delete(grid.shape * grid.spacing_mm, self.axis).min()) / field_mm)
        if selected := self._review.selected:
            self.go_to(selected)
        self.changed.emit()
