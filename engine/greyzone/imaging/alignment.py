"""The result of registration: a map from points at one visit to points at another."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from greyzone.imaging.geometry import Array, Geometry, transform

_CORNERS = np.array(list(np.ndindex(2, 2, 2)))
_INVERSION_STEPS = 30
_INVERSION_TOLERANCE_MM = 0.005


@dataclass(frozen=True, eq=False)
class Alignment:
    """Maps `p` to `affine·p + displacement(p)`, in LPS millimetres. No image is ever warped by it."""

    affine: Array
    displacement_mm: Array
    """(*grid.shape, 3), interpolated between the nodes of `grid` and held constant beyond them."""
    grid: Geometry
    similarity: float = 1.0
    doubt: str = ""
    """Why the registration should not be trusted; blank where it can be."""
    backwards: bool = False

    @classmethod
    def linear(cls, affine: Array, similarity: float = 1.0, doubt: str = "") -> Self:
        return cls(affine, np.zeros((1, 1, 1, 3)), Geometry.axial((1, 1, 1), (1, 1, 1)), similarity, doubt)

    @classmethod
    def through(cls, fixed_lps_mm: ArrayLike, moving_lps_mm: ArrayLike) -> Self:
        """The shift that takes one point to the other."""
        affine = np.eye(4)
        affine[:3, 3] = np.subtract(moving_lps_mm, fixed_lps_mm)
        return cls.linear(affine)

    @classmethod
    def failed(cls, doubt: str) -> Self:
        return cls.linear(np.eye(4), 0.0, doubt)

    def inverse(self) -> Self:
        return replace(self, backwards=not self.backwards)

    def map(self, points_lps_mm: ArrayLike) -> Array:
        points = np.asarray(points_lps_mm, float)
        if not self.backwards:
            return transform(self.affine, points) + self._displacement_at(points)
        undo = np.linalg.inv(self.affine)
        found = transform(undo, points)
        for _ in range(_INVERSION_STEPS):
            change = transform(undo, points - self._displacement_at(found)) - found
            # A full step would overshoot for ever where the lung has more than doubled in length.
            found = found + 0.8 * change
            if np.abs(change).max(initial=0) < _INVERSION_TOLERANCE_MM:
                break
        return found

    def _displacement_at(self, points: Array) -> Array:
        last = np.array(self.grid.shape) - 1
        indices = self.grid.to_index(points).clip(0, last)[..., None, :]
        nodes = np.floor(indices).astype(int) + _CORNERS
        weights = (1 - np.abs(indices - nodes)).prod(axis=-1, keepdims=True)
        return (weights * self.displacement_mm[*np.moveaxis(nodes.clip(0, last), -1, 0)]).sum(axis=-2)

    def header(self) -> dict[str, Any]:
        grid = self.grid.affine.tolist()
        return {"affine": self.affine.tolist(), "grid": grid, "similarity": self.similarity, "doubt": self.doubt}

    @classmethod
    def from_header(cls, displacement_mm: Array, header: dict[str, Any]) -> Self:
        slices, rows, columns, _ = displacement_mm.shape
        grid = Geometry((slices, rows, columns), np.array(header["grid"]))
        return cls(np.array(header["affine"]), np.array(displacement_mm), grid, header["similarity"], header["doubt"])
