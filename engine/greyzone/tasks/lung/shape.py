"""Calliper measurements of a mask."""

from dataclasses import dataclass

import numpy as np

from greyzone.imaging.geometry import Array, Geometry

_ANGLES = np.linspace(0, np.pi, 90, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, slots=True)
class Axes:
    long_mm: float
    short_mm: float

    @property
    def mean_mm(self) -> float:
        return (self.long_mm + self.short_mm) / 2


def axes_mm(mask: Array, grid: Geometry, across_axis: int = 0) -> Axes:
    """The longest diameter on any slice across an axis, and the width at right angles to it on that slice."""
    first, second = np.delete(grid.steps_lps_mm, across_axis, axis=0)
    along = first / np.linalg.norm(first)
    steps_mm = np.array([[first @ along, 0], [second @ along, np.linalg.norm(second - (second @ along) * along)]])
    reach_mm = steps_mm @ _DIRECTIONS
    # Edges lie between voxel centres. Along a grid axis that adds a voxel; on a slant the outermost centres
    # come closer to the edge. With this margin, ellipses of 4 to 30 mm read true within half a voxel.
    margin_mm = 0.6 * np.hypot(*reach_mm)
    best = Axes(0.0, 0.0)
    for plane in np.moveaxis(mask, across_axis, 0):
        if plane.any():
            widths_mm = np.ptp(np.argwhere(plane) @ reach_mm, axis=0) + margin_mm
            longest = int(widths_mm.argmax())
            if widths_mm[longest] > best.long_mm:
                best = Axes(float(widths_mm[longest]), float(widths_mm[longest - len(_ANGLES) // 2]))
    return best
