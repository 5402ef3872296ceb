"""The LIDC-IDRI nodule crops and whole scans, as the lung recipes read them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from greyzone.cohorts.cells import read_rows
from greyzone.cohorts.table import Row, read_table
from greyzone.imaging.geometry import Array
from greyzone.imaging.reading import load_volume
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung import LABEL_WORDS
from greyzone.tasks.lung.lungs import lung_mask
from greyzone.tasks.sample import Sample

CREDIT = (
    "LIDC-IDRI (Armato et al., Medical Physics 38:915, 2011), from The Cancer Imaging Archive, CC BY 3.0. "
    "The outlines and ratings are the work of the LIDC radiologists."
)
GROUND_GLASS_TEXTURE = 2.0
"""Readers rated texture from 1, ground glass, to 5, solid."""
_VESSEL_ABOVE_HU, _ORGAN_ABOVE_HU, _ENHANCED_ABOVE_HU = -450, -50, 80
_MEDIASTINUM_MM = 60


@dataclass(frozen=True)
class Nodule:
    row: Row
    sample: Sample

    @property
    def ground_glass(self) -> bool:
        return float(self.row.extra["texture_mean"]) <= GROUND_GLASS_TEXTURE


@dataclass(frozen=True)
class Chest:
    """A whole scan, with its marked nodules and the indices of its lung, vessel and organ voxels."""

    volume: Volume
    nodules: dict[str, Sample]
    lung: Array
    vessels: Array
    organs: Array


def read_nodules(data: Path, at_most: int | None = None) -> list[Nodule]:
    rows = read_table(data / "lidc-nodules" / "cohort.csv", LABEL_WORDS)
    rows = rows[:: -(-len(rows) // (at_most or len(rows)))]
    return [Nodule(row, Sample.cut(load_volume(str(row.image)), load_volume(str(row.mask)))) for row in rows]


def read_chests(data: Path) -> list[Chest]:
    folder = data / "lidc-scans"
    rows = read_rows(folder / "nodules.csv", required=("id", "patient")).values()
    chests = []
    for scan in sorted(folder.glob("LIDC-*")):
        volume = load_volume(scan).upright()
        masks = {row["id"]: load_volume(folder / row["mask"]) for row in rows if row["patient"] == scan.stem}
        nodules = {name: Sample.cut(volume, mask) for name, mask in masks.items()}
        chests.append(Chest(volume, nodules, *lung_and_vessels(volume), organs_beside_lung(volume)))
    return chests


def repeat_scans(data: Path) -> list[tuple[str, str]]:
    rows = read_rows(data / "lidc-nodules" / "repeat-scans.csv", required=("id_a", "id_b"))
    return [(row["id_a"], row["id_b"]) for row in rows.values()]


def lung_and_vessels(volume: Volume) -> tuple[Array, Array]:
    aerated = _aerated(volume)
    closed = ndimage.minimum_filter(ndimage.maximum_filter(aerated, (1, 15, 15)), (1, 19, 19))
    vessels = closed & (volume.voxels > _VESSEL_ABOVE_HU)
    return np.argwhere(ndimage.minimum_filter(aerated, (1, 7, 7)))[::7], np.argwhere(vessels)


def organs_beside_lung(volume: Volume) -> Array:
    """The middle of whatever bulges into the lungs as a mass would, most of all the great vessels and the heart."""
    aerated = _aerated(volume)
    solid = ndimage.minimum_filter(volume.voxels, (1, 7, 7)) > _ORGAN_ABOVE_HU
    lung_share = ndimage.uniform_filter(aerated.astype(np.float32), (5, 55, 55))
    columns = np.arange(solid.shape[2]) - np.nonzero(aerated)[2].mean()
    central = np.abs(columns) * volume.geometry.spacing_mm[2] < _MEDIASTINUM_MM
    blood = central & (ndimage.minimum_filter(volume.voxels, (1, 11, 11)) > _ENHANCED_ABOVE_HU)
    shares = lung_share * np.where(blood, 4.0, np.where(central, 0.5, 0.1))
    return np.argwhere(solid & (np.random.default_rng(0).random(solid.shape, np.float32) < shares))


def _aerated(volume: Volume) -> Array:
    return lung_mask(ndimage.uniform_filter(volume.voxels, (1, 3, 3)))
