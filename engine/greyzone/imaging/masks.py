"""Label masks. A mask is a small `Volume` of its own, so it can be laid on any grid."""

from collections.abc import Callable

import numpy as np

from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.volume import Volume


def mask_on(mask: Volume, target: Geometry) -> Array:
    """The labels of `mask` on another grid: copied where the two share a lattice, else interpolated."""
    labels = np.zeros(target.shape, np.uint8)
    canvas, mask = Volume(labels, target).upright(), mask.upright()
    if not mask.voxels.any():
        return labels
    mask = mask.cropped(mask.nonzero_box(mask.geometry.spacing_mm))
    offset = mask.geometry.offset_in(canvas.geometry)
    if offset is not None:
        box = canvas.geometry.box_around(offset, offset + mask.geometry.shape - 1)
        inside = mask.geometry.box_around(-offset, np.array(canvas.geometry.shape) - offset - 1)
        canvas.voxels[box] = mask.voxels[inside]
        return labels

    from greyzone.imaging.resampling import resample

    corners = canvas.geometry.to_index(mask.geometry.corners_lps_mm)
    part = canvas.cropped(
        canvas.geometry.box_around(corners.min(axis=0), corners.max(axis=0), mask.geometry.spacing_mm)
    )
    if part.voxels.size:
        for label in np.unique(mask.voxels[mask.voxels > 0]):
            part.voxels[resample(mask.voxels == label, mask.geometry, part.geometry, outside=0) >= 0.5] = label
    return labels


def dice(first: Array, second: Array) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(np.logical_and(first, second)) / total if total else 1.0


def overlap(first: Volume, second: Volume, of: Callable[[int, int], int] = min) -> float:
    """The shared voxels, as a fraction of the smaller mask, or with `max`, of the larger."""
    other = mask_on(second, first.geometry)
    second_size = round(second.nonzero_mm3() / first.geometry.voxel_mm3)
    shared = np.count_nonzero((other == first.voxels) & (other > 0))
    return shared / max(1, of(int(np.count_nonzero(first.voxels)), second_size))
