"""From a whole head to a sample that holds both hippocampi."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import nn

from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.imaging.geometry import Geometry, transform
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.tasks.brain import LEFT, RIGHT, SIDES, outliner
from greyzone.tasks.brain.locating import Pose, locate
from greyzone.tasks.brain.template import HIPPOCAMPUS_LPS_MM, tipped_steps
from greyzone.tasks.sample import Sample

_GRID_SHAPE = (96, 112, 128)
_GRID_TIP_DEGREES = 25.0
"""Brings the sample's coronal plane across the long axis of the hippocampi."""
_SMALLEST_MM3 = 500


def outline_head(volume: Volume, network: nn.Module) -> Sample:
    pose = locate(volume)
    image = _reformatted(volume, pose)
    labels = np.zeros(_GRID_SHAPE, np.uint8)
    for label, side in SIDES.items():
        steps = tipped_steps(outliner.WINDOW_TIP_DEGREES) * (1 if label == LEFT else -1, 1, 1) @ pose.rotation.T
        window = Geometry.centred(
            outliner.WINDOW_SHAPE, transform(pose.from_template, HIPPOCAMPUS_LPS_MM[label]), steps
        )
        if not volume.geometry.contains(window.corners_lps_mm):
            raise CannotAssess(f"the scan is cut off near the {side} hippocampus.")
        found = outliner.outline_hippocampus(volume, window, image.geometry, network)
        if found.sum() < _SMALLEST_MM3:
            raise CannotAssess(f"the {side} hippocampus could not be found.")
        labels[found] = label
    try:
        return Sample.cut(image, Volume(labels, image.geometry), {"size_ratio": pose.size_ratio})
    except Refusal as error:
        raise CannotAssess(f"{error}.") from error


def sample_from_mask(volume: Volume, mask: Volume) -> Sample:
    """A crop with no whole head is kept as it lies, with no head size: only an image network can score it."""
    if set(np.unique(mask.voxels).tolist()) != {0, LEFT, RIGHT}:
        raise Refusal(f"The mask must hold {LEFT} for the left hippocampus, {RIGHT} for the right, and 0 elsewhere.")
    left_x, right_x = (Volume(mask.voxels == label, mask.geometry).nonzero_lps_mm()[:, 0].mean() for label in SIDES)
    if left_x - right_x < 20:
        raise Refusal(f"In the mask, label {LEFT} does not lie to the patient's left of label {RIGHT}.")
    facts: dict[str, float] = {}
    with suppress(CannotAssess):
        pose = locate(volume)
        volume, facts = _reformatted(volume, pose), {"size_ratio": pose.size_ratio}
    return Sample.cut(volume, replace(mask, voxels=mask.voxels.astype(np.uint8)), facts)


def _reformatted(volume: Volume, pose: Pose) -> Volume:
    """Turned but never scaled, so that volumes stay true."""
    centre = transform(pose.from_template, np.mean(list(HIPPOCAMPUS_LPS_MM.values()), axis=0))
    grid = Geometry.centred(_GRID_SHAPE, centre, tipped_steps(_GRID_TIP_DEGREES) @ pose.rotation.T)
    return replace(volume, voxels=resample(volume.voxels, volume.geometry, grid), geometry=grid)
