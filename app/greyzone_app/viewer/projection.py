"""Between a pane's pixels and the patient."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QTransform

from greyzone.imaging.geometry import Array, Geometry

_LETTERS = ("RL", "AP", "FH")


def in_plane_axes(axis: int) -> tuple[int, int]:
    """The array axes that run down and across a slice."""
    return ((1, 2), (0, 2), (0, 1))[axis]


@lru_cache(maxsize=32)
def screen_directions(grid: Geometry, axis: int) -> Array:
    """Unit vectors in the patient for right and down, as radiologists view: left on the right, and head up."""
    down, right = grid.steps_lps_mm[list(in_plane_axes(axis))]
    right = right / np.linalg.norm(right)
    down = down - (down @ right) * right
    return np.array([right, down / np.linalg.norm(down) * (-1 if axis else 1)])


@lru_cache(maxsize=32)
def fitting_px_per_mm(grid: Geometry, axis: int, width_px: float, height_px: float) -> float:
    width_mm, height_mm = np.ptp(grid.corners_lps_mm @ screen_directions(grid, axis).T, axis=0) + grid.spacing_mm.max()
    return float(min(width_px / width_mm, height_px / height_mm))


@dataclass(frozen=True)
class Projection:
    grid: Geometry
    axis: int
    index: int
    directions: Array
    to_screen: QTransform
    """From a slice's (column, row), with each voxel's centre at a half."""
    px_per_mm: float

    @classmethod
    def of(
        cls, grid: Geometry, axis: int, cursor_lps_mm: Array, focus_lps_mm: Array, middle: QPointF, px_per_mm: float
    ) -> "Projection":
        index, directions = int(grid.nearest_index(cursor_lps_mm)[axis]), screen_directions(grid, axis)
        down, across = grid.steps_lps_mm[list(in_plane_axes(axis))] @ directions.T * px_per_mm
        first_voxel = grid.origin_lps_mm + index * grid.steps_lps_mm[axis]
        corner = directions @ (first_voxel - focus_lps_mm) * px_per_mm + (middle.x(), middle.y()) - (down + across) / 2
        # Rounding clears the float noise that would send Qt down its slower path for sheared pictures.
        return cls(
            grid,
            axis,
            index,
            directions,
            QTransform(*np.concatenate([across, down, corner]).round(6).tolist()),
            px_per_mm,
        )

    def to_patient(self, pixel: QPointF) -> Array:
        at = self.to_screen.inverted()[0].map(pixel)
        return self.grid.to_lps(np.insert([at.y() - 0.5, at.x() - 0.5], self.axis, self.index))

    def to_pixel(self, point_lps_mm: Array) -> QPointF:
        row, column = self.grid.to_index(point_lps_mm)[list(in_plane_axes(self.axis))]
        return self.to_screen.map(QPointF(column + 0.5, row + 0.5))

    def shows(self, point_lps_mm: Array) -> bool:
        return self.grid.nearest_index(point_lps_mm)[self.axis] == self.index

    def side_letters(self) -> list[str]:
        """For the left, right, top and bottom edges."""
        ways = [[sign * cosine for cosine in direction] for direction in self.directions.tolist() for sign in (-1, 1)]
        return [_LETTERS[way.index(most := max(way, key=abs))][most > 0] for way in ways]


def edges_of(labels: Array, first_row: float = 0, first_column: float = 0) -> list[QLineF]:
    """The borders between the voxels of a 2D mask, exactly where the measured volume ends."""
    padded = np.pad(labels, 1)
    flat = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1]) + np.array([first_row, first_column])
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1]) + np.array([first_row, first_column])
    return [QLineF(x, y, x + 1, y) for y, x in flat.tolist()] + [QLineF(x, y, x, y + 1) for y, x in upright.tolist()]
