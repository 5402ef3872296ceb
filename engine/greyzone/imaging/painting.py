"""The brush and the eraser."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from greyzone.domain.marks import Point
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.masks import mask_on
from greyzone.imaging.volume import Volume


@dataclass(frozen=True, slots=True)
class Stroke:
    path_lps_mm: tuple[Point, ...]
    radius_mm: float
    axis: int
    """The axis of the upright volume that the reader looked along. Only the slice in view is changed."""
    erase: bool


def painted(mask: Volume, lattice: Geometry, stroke: Stroke) -> Volume:
    """The mask after a stroke, on the upright `lattice`. New voxels take the label nearest to the stroke's start."""
    path = np.array(stroke.path_lps_mm)
    indices = lattice.to_index(np.concatenate([path, mask.geometry.corners_lps_mm]))
    grid = lattice.cropped(lattice.box_around(indices.min(axis=0), indices.max(axis=0), stroke.radius_mm))
    labels = mask_on(mask, grid)
    outlined = np.argwhere(labels)
    nearest = outlined[np.linalg.norm(grid.to_lps(outlined) - path[0], axis=1).argmin()]
    label = 0 if stroke.erase else labels[*nearest]
    plane = list(grid.box_around((0, 0, 0), grid.shape))
    at = int(grid.nearest_index(path[0])[stroke.axis])
    plane[stroke.axis] = slice(at, at + 1)
    sheet = Volume(labels, grid).cropped((plane[0], plane[1], plane[2]))
    centres = sheet.geometry.to_lps(np.moveaxis(np.indices(sheet.geometry.shape), 0, -1))
    # A brush smaller than a voxel still covers the voxel under it.
    reach_mm = max(stroke.radius_mm, float(np.hypot(*np.delete(grid.spacing_mm, stroke.axis))) / 2)
    for start, end in pairwise([path[0], *path]):
        along = ((centres - start) @ (end - start) / max(float(np.sum((end - start) ** 2)), 1e-9)).clip(0, 1)
        sheet.voxels[np.linalg.norm(centres - start - along[..., None] * (end - start), axis=-1) <= reach_mm] = label
    return Volume(labels, grid)
