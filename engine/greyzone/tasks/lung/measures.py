"""A nodule's measurements, in patient millimetres."""

from typing import Any

import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import PLANES, Array, Geometry
from greyzone.imaging.parts import largest_part
from greyzone.tasks.lung import THIN_SLICE_MM
from greyzone.tasks.lung.guidelines.facts import NoduleType
from greyzone.tasks.lung.shape import Axes, axes_mm
from greyzone.tasks.sample import MARGIN_MM, Sample

SOLID_ABOVE_HU = -350
_SMALLEST_SOLID_PART_MM = 2.0
_RIM_MM = 2.0
_PARTIAL_VOLUME_HU = 50


def measure(sample: Sample) -> dict[str, Any]:
    part = sample.outline.cropped(box := sample.outline.nonzero_box(sample.image.geometry.spacing_mm))
    mask, grid, hu = part.voxels > 0, part.geometry, sample.image.voxels[box]
    plane, axes = _largest_axes(mask, grid)
    solid = mask & (hu > SOLID_ABOVE_HU)
    _, solid_axes = _largest_axes(largest_part(solid), grid)
    return {
        "volume_mm3": float(mask.sum() * grid.voxel_mm3),
        "long_axis_mm": round(axes.long_mm, 1),
        "short_axis_mm": round(axes.short_mm, 1),
        "axes_plane": PLANES[plane],
        "mean_hu": float(hu[mask].mean(dtype=np.float64)),
        "solid_volume_mm3": float(solid.sum() * grid.voxel_mm3),
        "solid_long_axis_mm": round(solid_axes.long_mm, 1),
        "solid_short_axis_mm": round(solid_axes.short_mm, 1),
        "type": _proposed_type(hu, mask, grid, solid_axes).value,
        "reaches_edge": _reaches_edge(sample),
        **{name: sample.facts[name] for name in ("lung_side", "lung_height", "lung_depth") if name in sample.facts},
    }


def _reaches_edge(sample: Sample) -> bool:
    """Whether the scan may cut the nodule off. A tight crop ends at its nodule on purpose, and does not count."""
    grid = sample.image.geometry
    outlined = np.argwhere(sample.mask)
    margins_mm = np.array([outlined.min(axis=0), grid.shape - outlined.max(axis=0) - 1]) * grid.spacing_mm
    return bool(margins_mm.min() == 0 and margins_mm.max() >= MARGIN_MM)


def _largest_axes(mask: Array, grid: Geometry) -> tuple[int, Axes]:
    # Thick slices stretch a nodule from head to foot, so they are measured only in the plane of the scan.
    thick = grid.spacing_mm.max() > THIN_SLICE_MM
    planes = [int(grid.spacing_mm.argmax())] if thick else [0, 1, 2]
    # Another plane must win by more than a voxel, or noise would flip the plane from one visit to the next.
    handicap_mm = [0.0, *[grid.spacing_mm[0]] * 2]
    measured = ((plane, axes_mm(mask, grid, plane)) for plane in planes)
    return max(measured, key=lambda found: found[1].long_mm - handicap_mm[found[0]])


def _proposed_type(hu: Array, mask: Array, grid: Geometry, solid_axes: Axes) -> NoduleType:
    """Judged on the core of the widest slice, since blur makes the rim of any nodule look like ground glass."""
    widest = mask.sum(axis=(1, 2)).argmax()
    depth_mm = ndimage.distance_transform_edt(mask[widest], grid.spacing_mm[1:])
    core_hu = hu[widest][depth_mm >= min(0.4 * depth_mm.max(), _RIM_MM)]
    # A solid nodule that is thinner than its slice is averaged with air.
    allowance_hu = _PARTIAL_VOLUME_HU * grid.spacing_mm[0] / depth_mm.max()
    if np.quantile(core_hu, 0.3) + allowance_hu > SOLID_ABOVE_HU:
        return NoduleType.SOLID
    return NoduleType.PART_SOLID if solid_axes.mean_mm >= _SMALLEST_SOLID_PART_MM else NoduleType.GROUND_GLASS
