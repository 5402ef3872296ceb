"""The one conversion between array indices and the patient."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, int, int]
Box = tuple[slice, slice, slice]

PLANES = ("axial", "coronal", "sagittal")
"""The plane across each axis of an upright array."""
GRID_TOLERANCE_VOXELS = 0.02


@dataclass(frozen=True, eq=False)
class Geometry:
    """A voxel grid in the patient.

    `affine` (4×4) maps an array index `(slice, row, column)` to DICOM patient millimetres `(x, y, z)`, which grow
    to the patient's left, posterior and superior (LPS). It may hold shear, as a tilted gantry gives.
    """

    shape: Shape
    affine: Array

    @classmethod
    def from_steps(cls, shape: ArrayLike, origin_lps_mm: ArrayLike, steps_lps_mm: ArrayLike) -> Self:
        """`steps_lps_mm` has one row per array axis: the move from one voxel to the next."""
        affine = np.eye(4)
        affine[:3, :3] = np.transpose(steps_lps_mm)
        affine[:3, 3] = origin_lps_mm
        slices, rows, columns = (int(size) for size in np.asarray(shape))
        return cls((slices, rows, columns), affine)

    @classmethod
    def centred(cls, shape: ArrayLike, centre_lps_mm: ArrayLike, steps_lps_mm: Array) -> Self:
        return cls.from_steps(
            shape, np.asarray(centre_lps_mm) - (np.asarray(shape) - 1) / 2 @ steps_lps_mm, steps_lps_mm
        )

    @classmethod
    def axial(cls, shape: ArrayLike, spacing_mm: ArrayLike, origin_lps_mm: ArrayLike = (0, 0, 0)) -> Self:
        return cls.from_steps(shape, origin_lps_mm, np.diag(np.asarray(spacing_mm, float))[:, ::-1])

    @property
    def steps_lps_mm(self) -> Array:
        return self.affine[:3, :3].T

    @property
    def origin_lps_mm(self) -> Array:
        return self.affine[:3, 3]

    @cached_property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.steps_lps_mm, axis=1)

    @cached_property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine)))

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.affine)

    @property
    def centre_lps_mm(self) -> Array:
        return self.to_lps((np.array(self.shape) - 1) / 2)

    @property
    def corners_lps_mm(self) -> Array:
        return self.to_lps(list(product(*((0, size - 1) for size in self.shape))))

    def to_lps(self, indices: ArrayLike) -> Array:
        return transform(self.affine, indices)

    def to_index(self, points_lps_mm: ArrayLike) -> Array:
        return transform(self.inverse, points_lps_mm)

    def nearest_index(self, point_lps_mm: ArrayLike) -> Array:
        return np.minimum(np.maximum(np.rint(self.to_index(point_lps_mm)), 0), np.subtract(self.shape, 1)).astype(int)

    def contains(self, points_lps_mm: ArrayLike) -> bool:
        indices = self.to_index(points_lps_mm)
        return bool(np.all((indices >= -0.5) & (indices <= np.array(self.shape) - 0.5)))

    def box_around(self, first_index: ArrayLike, last_index: ArrayLike, margin_mm: ArrayLike = 0.0) -> Box:
        """The voxels from one index to another, with a margin, cut to the grid."""
        margin = np.asarray(margin_mm) / self.spacing_mm
        start = np.clip(np.floor(np.asarray(first_index) - margin), 0, self.shape).astype(int)
        stop = np.clip(np.ceil(np.asarray(last_index) + margin) + 1, 0, self.shape).astype(int)
        return slice(start[0], stop[0]), slice(start[1], stop[1]), slice(start[2], stop[2])

    def cropped(self, box: Box) -> "Geometry":
        origin = self.to_lps([side.start for side in box])
        return Geometry.from_steps([side.stop - side.start for side in box], origin, self.steps_lps_mm)

    def offset_in(self, other: "Geometry") -> Array | None:
        """The index in `other` of this grid's first voxel, or None unless both lie on one lattice."""
        indices = other.to_index(self.corners_lps_mm)
        offset = np.rint(indices[0])
        aligned = np.abs(indices - offset - self.to_index(self.corners_lps_mm)).max() < GRID_TOLERANCE_VOXELS
        return offset.astype(int) if aligned else None

    def upright_axes(self) -> tuple[tuple[int, ...], tuple[bool, ...]]:
        """The axis order, then the flips, that bring the array axes closest to superior, posterior and left."""
        cosines = (self.steps_lps_mm / self.spacing_mm[:, None])[:, ::-1]
        order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[axes, range(3)]).sum())
        return order, tuple(bool(cosines[axis, place] < 0) for place, axis in enumerate(order))

    def reoriented(self, order: tuple[int, ...], flips: tuple[bool, ...]) -> "Geometry":
        shape = np.array(self.shape)[list(order)]
        steps = self.steps_lps_mm[list(order)]
        origin = self.origin_lps_mm + ((shape - 1) * flips) @ steps
        return Geometry.from_steps(shape, origin, np.where(np.array(flips)[:, None], -steps, steps))


def transform(affine: Array, points: ArrayLike) -> Array:
    """Applies a 4×4 matrix to points of shape (..., 3)."""
    return np.asarray(points, float) @ affine[:3, :3].T + affine[:3, 3]
