"""Finds a known nodule again at another visit."""

import numpy as np
from scipy import ndimage
from torch import nn

from greyzone.domain.errors import NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.records import Presence
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung.outliner import outline_nodule, sample_around
from greyzone.tasks.protocol import Sighting
from greyzone.tasks.sample import Sample

_REGISTRATION_ERROR_MM = 2.5
_STILL_THERE, _GONE = 0.6, 0.3
"""Shares of the nodule's density, over that of its lung, that the same place has at the other visit."""


def find_again(known: Sample, volume: Volume, alignment: Alignment, network: nn.Module) -> Sighting:
    outlined = known.outline.nonzero_lps_mm()
    expected = alignment.map(outlined)
    if not volume.geometry.contains(expected):
        # A nodule at the very edge may be cut off, and its volume would then read as shrinkage.
        return Sighting(Presence.OUTSIDE)
    share = _density_share(known, volume, expected)
    centre = expected.mean(axis=0)
    try:
        mask = outline_nodule(volume, Mark(tuple(centre), insist=share > _STILL_THERE), network)
        if _is_the_same(outlined, alignment.inverse().map(mask.nonzero_lps_mm())):
            return Sighting(Presence.SEEN, sample_around(volume, mask))
    except NothingFound:
        pass
    except Refusal:
        return Sighting(Presence.UNMATCHED)
    hidden = bool(volume.gap_beside(expected))
    return Sighting(Presence.ABSENT if share < _GONE and not hidden else Presence.UNMATCHED)


def _density_share(known: Sample, volume: Volume, expected_lps_mm: Array) -> float:
    lung_hu = np.quantile(known.image.voxels.clip(-1000), 0.2)
    there_hu = ndimage.map_coordinates(
        volume.voxels, volume.geometry.to_index(expected_lps_mm).T, order=1, mode="nearest"
    )
    return float((np.median(there_hu) - lung_hu) / max(np.median(known.image.voxels[known.mask > 0]) - lung_hu, 50))


def _is_the_same(known_lps_mm: Array, found_lps_mm: Array) -> bool:
    """A nodule grows or shrinks about its own place. A neighbour or a vessel is centred elsewhere."""
    radius_mm = max(np.sqrt(points.var(axis=0).sum()) for points in (known_lps_mm, found_lps_mm))
    apart_mm = np.linalg.norm(known_lps_mm.mean(axis=0) - found_lps_mm.mean(axis=0))
    return bool(apart_mm <= max(_REGISTRATION_ERROR_MM, 0.7 * radius_mm))
