"""Finds the brain in a T1 scan, with or without skull, by registering the template to it."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from greyzone.domain.errors import CannotAssess
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array, Geometry, transform
from greyzone.imaging.registration.levels import Comparison, blurred, coarse, local_contrast
from greyzone.imaging.registration.linear import nearest_rotation, refine_linear
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.tasks.brain.template import USUAL_SCALE, template

_FINE_MM, _COARSE_MM = 2.0, 4.0
_NOISE_SHARE = 0.06
_TEMPLATE_TOP_LPS_MM = np.array([0.0, 22.0, 82.0])
_START_TURNS_DEGREES = [(pitch, 0, 0) for pitch in (-40, -20, 0, 20, 40)] + [
    (0, 0, 25),
    (0, 0, -25),
    (0, 20, 0),
    (0, -20, 0),
]
_START_DEPTHS_MM = (0.0, 14.0)
"""Below the top of the scan's tissue: none where the skull was stripped, else scalp and bone."""
_LEAST_SIMILARITY = 0.33
_LEAST_COVERAGE = 0.93
_SCALE_LIMITS = (0.66, 1.2)
_LEAST_WHITE_TO_GREY = 1.06
_LEAST_VISIT_SIMILARITY = 0.7


@dataclass(frozen=True)
class Pose:
    from_template: Array
    """4×4, from template to scan, in LPS millimetres."""
    similarity: float

    @property
    def rotation(self) -> Array:
        return nearest_rotation(self.from_template[:3, :3])

    @property
    def size_ratio(self) -> float:
        return float(np.linalg.det(self.from_template))


def _levels(volume: Volume) -> tuple[Volume, Volume, Volume]:
    """Coarse and fine copies scaled to about 0 to 1, and the fine one's local contrast."""
    values = volume.survey()
    low, high = float(np.quantile(values, 0.02)), float(np.quantile(values[values >= values.mean()], 0.95))
    fine = coarse(volume, _FINE_MM, (low, high))
    fine = Volume((fine.voxels - low) / np.float32(max(high - low, 1e-6)), fine.geometry)
    return coarse(fine, _COARSE_MM), fine, local_contrast(blurred(fine, 0.7), _NOISE_SHARE, width_voxels=7)


@cache
def _template_levels() -> tuple[Volume, Volume, Volume]:
    return _levels(template())


def locate(volume: Volume) -> Pose:
    """Raises CannotAssess unless the scan holds a whole T1-weighted brain."""
    if min(np.array(volume.geometry.shape) * volume.geometry.spacing_mm) < 10 * _COARSE_MM:
        raise CannotAssess("the scan is too small to hold a whole brain.")
    (atlas_coarse, atlas_fine, atlas_detail), (head_coarse, head_fine, head_detail) = (
        _template_levels(),
        _levels(volume),
    )
    # One voxel of rim: dark fluid and bone in a whole head, as the template's background is.
    outline = Comparison.of(atlas_coarse, head_coarse, ndimage.binary_dilation(atlas_coarse.voxels > 0.2), 3000)
    poses, _ = refine_linear(outline, _starts(head_coarse), "rigid", steps=35, step_mm=2.5)
    detail = Comparison.of(atlas_detail, head_detail, atlas_fine.voxels > 0.2, 4000)
    poses, similarities = refine_linear(detail, poses, "similarity", steps=25, step_mm=1.0)
    detail = Comparison.of(atlas_detail, head_detail, atlas_fine.voxels > 0.2, 32_000)
    poses, similarities = refine_linear(detail, poses[[similarities.argmax()]], "affine", steps=60, step_mm=0.8)
    pose = Pose(poses[0], float(similarities[0]))

    scales = np.linalg.svd(pose.from_template[:3, :3], compute_uv=False)
    if not (
        pose.similarity >= _LEAST_SIMILARITY and _SCALE_LIMITS[0] < scales.min() <= scales.max() < _SCALE_LIMITS[1]
    ):
        raise CannotAssess("no whole T1-weighted brain was found in this scan.")
    tissue = Comparison.of(atlas_fine, head_fine, atlas_fine.voxels > 0.55, 8000)
    mapped = torch.tensor(transform(pose.from_template, tissue.points_lps_mm.numpy()), dtype=torch.float32)
    found = tissue.moving_at(mapped) * tissue.covered(mapped)
    # A scan that was cut off and padded again has blank voxels where brain should be.
    if (coverage := float((found > 0.02).float().mean())) < _LEAST_COVERAGE:
        raise CannotAssess(f"the scan is cut off: it covers only {coverage:.0%} of the brain.")
    if found[tissue.values > 0.92].median() < _LEAST_WHITE_TO_GREY * found[tissue.values < 0.78].median():
        raise CannotAssess("white matter is not brighter than grey, so this is not a T1-weighted scan.")
    return pose


def _starts(head: Volume) -> Array:
    """From the top of the head, since necks and shoulders move the centre of mass."""
    tissue = ndimage.binary_opening(head.voxels > 0.2)
    areas = tissue.sum(axis=(1, 2))
    if not areas.any():
        raise CannotAssess("no whole T1-weighted brain was found in this scan.")
    top = int(np.flatnonzero(areas > areas.max() / 15)[-1])
    _, row, column = np.argwhere(tissue[max(0, top - 15) : top + 1]).mean(axis=0)
    starts = []
    for turn, depth_mm in product(_START_TURNS_DEGREES, _START_DEPTHS_MM):
        start = np.eye(4)
        start[:3, :3] = USUAL_SCALE * Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
        middle = _TEMPLATE_TOP_LPS_MM * (1, 1, 0.15)
        below_mm = depth_mm + USUAL_SCALE * (_TEMPLATE_TOP_LPS_MM - middle)[2]
        start[:3, 3] = head.geometry.to_lps((top, row, column)) - (0, 0, below_mm) - start[:3, :3] @ middle
        starts.append(start)
    return np.array(starts)


def register_heads(fixed: Volume, moving: Volume) -> Alignment:
    """Rigid, so that a change of volume is never absorbed."""
    try:
        ours, theirs = locate(fixed), locate(moving)
    except CannotAssess as error:
        return Alignment.failed(f"A scan cannot be registered: {error.reason}")
    start = np.eye(4)
    start[:3, :3] = theirs.rotation @ ours.rotation.T
    start[:3, 3] = theirs.from_template[:3, 3] - start[:3, :3] @ ours.from_template[:3, 3]
    atlas, detail = _template_levels()[1], _levels(fixed)[2]
    placed = Geometry(atlas.geometry.shape, ours.from_template @ atlas.geometry.affine)
    brain = resample(atlas.voxels, placed, detail.geometry, outside=0) > 0.2
    comparison = Comparison.of(detail, _levels(moving)[2], brain, 32_000)
    found, similarities = refine_linear(comparison, start[None], "rigid", steps=50, step_mm=0.6)
    doubt = "The brains do not match in detail. Check that both scans are of one patient."
    return Alignment.linear(found[0], float(similarities[0]), doubt * bool(similarities[0] < _LEAST_VISIT_SIMILARITY))
