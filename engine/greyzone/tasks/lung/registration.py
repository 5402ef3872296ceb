"""Registers two chest CTs: a search over shifts, then rigid, affine and deformable."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.registration.deformable import folded_share, refine_deformable
from greyzone.imaging.registration.levels import Comparison, blurred, coarse, local_contrast
from greyzone.imaging.registration.linear import best_shift, refine_linear
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung.lungs import lung_mask

_HU_LIMITS = (-1000.0, 200.0)
_FINEST_MM = 2.0
_NOISE_HU = 25.0
_LEAST_SIMILARITY = 0.55
_MOST_FOLDED = 0.005
_STAGES = (
    # Voxel and node spacing in mm, points, steps, step in mm, stiffness
    (8.0, 32.0, 12_000, 50, 1.5, 2.0),
    (4.0, 16.0, 40_000, 40, 0.8, 1.0),
    (2.0, 8.0, 160_000, 50, 0.4, 1.0),
)


def register_chests(fixed: Volume, moving: Volume) -> Alignment:
    levels = {_FINEST_MM: [coarse(volume, _FINEST_MM, _HU_LIMITS) for volume in (fixed, moving)]}
    for spacing_mm in (4.0, 8.0):
        levels[spacing_mm] = [coarse(volume, spacing_mm) for volume in levels[spacing_mm / 2]]
    if min(side for volume in levels[8.0] for side in volume.geometry.shape) < 4:
        return Alignment.failed("A scan is too small to register.")

    ours, theirs = levels[8.0]
    whole = Comparison.of(blurred(ours, 0.7), blurred(theirs, 0.7), _interest(ours), 8000)
    linear = best_shift(ours, theirs)[None]
    linear, _ = refine_linear(whole, linear, "rigid", steps=30, step_mm=2.0)
    linear, _ = refine_linear(whole, linear, "affine", steps=40, step_mm=1.5)
    alignment = Alignment.linear(linear[0])
    for spacing_mm, node_mm, points, steps, step_mm, stiffness in _STAGES:
        ours, theirs = levels[spacing_mm]
        detail = [local_contrast(blurred(volume, 0.6), _NOISE_HU) for volume in (ours, theirs)]
        comparison = Comparison.of(detail[0], detail[1], _interest(ours) * (np.abs(detail[0].voxels) + 0.3), points)
        alignment = refine_deformable(
            comparison, alignment, node_mm=node_mm, stiffness=stiffness, steps=steps, step_mm=step_mm
        )
    alignment = replace(alignment, similarity=_vessel_similarity(detail, ours, alignment))
    if alignment.similarity < _LEAST_SIMILARITY:
        return replace(alignment, doubt="The lungs do not match in detail. Check that both scans are of one patient.")
    if folded_share(alignment) > _MOST_FOLDED:
        return replace(alignment, doubt="The scans could be matched only by folding the anatomy.")
    return alignment


def _vessel_similarity(detail: list[Volume], fixed: Volume, alignment: Alignment) -> float:
    """The outlines of any two people's lungs can be made to agree. Their vessels cannot."""
    deep = ndimage.minimum_filter(ndimage.maximum_filter(lung_mask(fixed.voxels), 5), 13)
    if not deep.any():
        return 0.0
    comparison = Comparison.of(detail[0], detail[1], deep, 20_000)
    mapped = alignment.map(comparison.points_lps_mm.numpy())
    return float(comparison.correlation(torch.tensor(mapped, dtype=torch.float32)))


def _interest(volume: Volume) -> Array:
    """The lungs slide along the ribs, so the chest wall is given little say."""
    lungs = ndimage.maximum_filter(lung_mask(volume.voxels), 3)
    return lungs + np.float32(0.02) * (volume.voxels > _HU_LIMITS[0] / 2) + np.float32(1e-6)
