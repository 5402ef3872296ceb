"""Moves voxels from one grid to another."""

from typing import Literal

import numpy as np
import torch
from torch.nn import functional

from greyzone.imaging.geometry import Array, Geometry

_POINTS_AT_ONCE = 2**21


def resample(
    voxels: Array,
    source: Geometry,
    target: Geometry,
    *,
    outside: float | None = None,
    mode: Literal["bilinear", "nearest"] = "bilinear",
) -> Array:
    """`voxels` (..., *source.shape) as float32 on `target`. Beyond the source is `outside`, or else its edge."""
    corners = source.to_index(target.corners_lps_mm).clip(0, np.array(source.shape) - 1)
    box = source.box_around(corners.min(axis=0), corners.max(axis=0))
    source = source.cropped(box)
    values = torch.from_numpy(np.array(voxels[(..., *box)], np.float32, order="C")).reshape(1, -1, *source.shape)
    if outside:
        values -= outside
    # grid_sample wants (x, y, z), from −1 to 1 across the outer faces of the source.
    to_unit = (source.inverse @ target.affine)[:3]
    to_unit[:, 3] += 0.5
    to_unit *= 2 / np.array(source.shape)[:, None]
    to_unit[:, 3] -= 1
    steps = torch.from_numpy(to_unit[::-1].T.astype(np.float32))
    slices, rows, columns = (torch.arange(size)[:, None] * steps[axis] for axis, size in enumerate(target.shape))
    plane = rows[:, None] + columns + steps[3]
    padding = "border" if outside is None else "zeros"
    slabs = [
        functional.grid_sample(values, (slab[:, None, None] + plane)[None], mode, padding, align_corners=False)
        for slab in slices.split(max(1, _POINTS_AT_ONCE // (len(rows) * len(columns))))
    ]
    result = torch.cat(slabs, dim=2).reshape(*voxels.shape[:-3], *target.shape).numpy()
    return result + np.float32(outside) if outside else result
