"""The 3D picture of the current visit. It is drawn elsewhere; only the latest wish is ever waiting."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Signal

from greyzone.domain.errors import Refusal
from greyzone.domain.worklist import Flag
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone_app import theme
from greyzone_app.rendering.process import RenderProcess
from greyzone_app.state.review import Review
from greyzone_app.state.viewport import Viewport

_DEGREES_PER_PX = 0.5


class VolumeView(QObject):
    changed = Signal()

    def __init__(self, review: Review, viewport: Viewport) -> None:
        super().__init__(review)
        self._review, self._viewport = review, viewport
        self._process: RenderProcess | None = None
        self._volume: Volume | None = None
        self._findings: list[tuple[int, int, Flag | None]] = []
        self._drawn: object = None
        self._busy = self._unavailable = False
        self._turn_degrees, self._zoom, self._size = (0.0, 10.0), 1.0, (0, 0)
        self.picture: Array | None = None
        self.status = "Preparing the 3D view…"
        viewport.changed.connect(self._catch_up)
        review.changed.connect(self._catch_up)
        review.visits_changed.connect(self._blank)

    def resize(self, width_px: int, height_px: int) -> None:
        self._size = (width_px, height_px)
        self._catch_up()

    def turn(self, right_px: float, down_px: float) -> None:
        azimuth, elevation = self._turn_degrees
        self._turn_degrees = (
            azimuth - right_px * _DEGREES_PER_PX,
            float(np.clip(elevation + down_px * _DEGREES_PER_PX, -85, 85)),
        )
        self._catch_up()

    def zoom(self, factor: float) -> None:
        self._zoom = float(np.clip(self._zoom * factor, 0.6, 12))
        self._catch_up()

    @property
    def seen_from(self) -> str:
        return ("front", "left", "back", "right")[round(self._turn_degrees[0] / 90) % 4]

    def pick(self, x: float, y: float) -> None:
        if process := self._process:
            ids = [finding_id for finding_id, _, _ in self._findings]
            self._review.context.drawing.run(
                lambda: process.call("finding_at", x, y),
                lambda place: None if place is None else self._review.select(ids[place]),
            )

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _blank(self) -> None:
        self.picture, self._drawn = None, None

    def _catch_up(self) -> None:
        if self._busy or self._unavailable or not (self._viewport.three_d and self._review.visits and all(self._size)):
            return
        visit, chart = self._review.visits[0], self._review.chart
        if visit.source is None:
            return
        shown = [finding for finding in map(chart.finding, visit.masks) if finding]
        findings = [(finding.id, finding.outline_id, self._review.flag(finding)) for finding in shown]
        camera = (self._size, visit.cursor_lps_mm, self._turn_degrees, self._zoom)
        wish = (visit.source, findings, self._size, tuple(visit.cursor_lps_mm), self._turn_degrees, self._zoom)
        if wish == self._drawn:
            return
        process = self._process = self._process or RenderProcess()
        steps: list[Callable[[], object]] = []
        if (source := visit.source) is not self._volume:
            task = self._review.task
            steps.append(lambda: process.call("show_volume", task.opacities(source)))
        if findings != self._findings:
            surfaces = [
                (visit.masks[i], theme.flag_rgb(flag)) for i, _, flag in findings if visit.masks[i].voxels.any()
            ]
            steps.append(lambda: process.call("show_findings", surfaces))
        self._busy, self._drawn, self._volume, self._findings = True, wish, source, findings

        def work() -> Array:
            for step in steps:
                step()
            return process.call("render", *camera)

        def show(picture: Array) -> None:
            self._busy, self.picture = False, picture if visit in self._review.visits else None
            self.changed.emit()
            self._catch_up()

        self._review.context.drawing.run(work, show, self._give_up)

    def _give_up(self, error: Refusal) -> None:
        self._busy, self._unavailable, self.status, self.picture = False, True, str(error), None
        self.changed.emit()
