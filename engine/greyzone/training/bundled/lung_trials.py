"""Trials of the nodule outliner on data that it did not train on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from greyzone.domain.errors import NothingFound
from greyzone.domain.marks import Mark
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.masks import mask_on
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung.outliner import outline_nodule
from greyzone.tasks.lung.shape import axes_mm
from greyzone.tasks.sample import Sample
from greyzone.training.bundled.lidc import Chest, Nodule

CLICK_ERROR_MM = 2.0
_SURROUND_MM = (12, 30)
_FEATHER_PIXELS = 4


@dataclass(frozen=True)
class Trial:
    dice: float
    found: bool
    outline: Volume


def in_lung(nodule: Nodule, chest: Chest, random: np.random.Generator) -> Volume:
    """The crop, in its own geometry, feathered off centre into a random place in a real lung."""
    crop = nodule.sample.image
    before, after = (random.uniform(*_SURROUND_MM, (2, 3)) / crop.geometry.spacing_mm).astype(int)
    shape = before + crop.geometry.shape + after
    grid = Geometry.from_steps(shape, crop.geometry.to_lps(-before), crop.geometry.steps_lps_mm)
    origin = (
        chest.volume.geometry.to_lps(random.choice(chest.lung))
        - (before + np.array(crop.geometry.shape) / 2) @ grid.steps_lps_mm
    )
    hu = resample(chest.volume.voxels, chest.volume.geometry, Geometry.from_steps(shape, origin, grid.steps_lps_mm))
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 1 for n in crop.geometry.shape[1:])
    kept = np.minimum(np.minimum.outer(rows, columns) / _FEATHER_PIXELS, 1)
    box = grid.box_around(before, before + crop.geometry.shape - 1)
    hu[box] = kept * crop.voxels + (1 - kept) * hu[box]
    return Volume(hu, grid)


def try_outline(volume: Volume, truth: Sample, network: nn.Module, random: np.random.Generator, *, drag: bool) -> Trial:
    """Where the outliner declines, the reader insists, as they would for a nodule that they can see."""
    direction = random.standard_normal(3)
    click = truth.centre_lps_mm + direction / np.linalg.norm(direction) * CLICK_ERROR_MM * random.random() ** (1 / 3)
    diameter_mm = axes_mm(truth.mask, truth.image.geometry).long_mm if drag else None
    try:
        outline, found = outline_nodule(volume, Mark(tuple(click), diameter_mm), network).mask, True
    except NothingFound:
        outline, found = outline_nodule(volume, Mark(tuple(click), diameter_mm, insist=True), network).mask, False
    shared = np.count_nonzero(mask_on(outline, truth.image.geometry) & truth.mask)
    return Trial(2 * shared / (np.count_nonzero(outline.voxels) + np.count_nonzero(truth.mask)), found, outline)


def crop_trials(
    nodules: Sequence[Nodule], chests: Sequence[Chest], network: nn.Module, *, drag: bool
) -> Iterator[tuple[Volume, Trial]]:
    random = np.random.default_rng(0)
    for index, nodule in enumerate(nodules):
        volume = in_lung(nodule, chests[index % len(chests)], random)
        yield volume, try_outline(volume, nodule.sample, network, random, drag=drag)


def share_declined(volume: Volume, places: Array, network: nn.Module, clicks: int = 100) -> float:
    declined = 0
    for index in np.random.default_rng(0).choice(places, clicks):
        try:
            outline_nodule(volume, Mark(tuple(volume.geometry.to_lps(index))), network)
        except NothingFound:
            declined += 1
    return declined / clicks
