"""Finds a known nodule again at another visit."""

import numpy as np
from scipy import ndimage
from torch import nn

from greyzone.domain.errors import NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.records import Presence
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Array
from greyzone.imaging.registration.levels import Comparison
from greyzone.imaging.registration.linear import refine_linear
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung.outliner import Outline, outline_nodule, sample_around
from greyzone.tasks.protocol import Sighting
from greyzone.tasks.sample import Sample

_REGISTRATION_ERROR_MM = 2.5
_HU_LIMITS, _EDGE_MM, _POINTS = (-1000, 300), 2.0, 6000
_LEAST_CORRELATION, _MOST_ADJUSTMENT = 0.9, 0.5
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
        found = outline_nodule(volume, Mark(tuple(centre), insist=share > _STILL_THERE), network)
        if _is_the_same(outlined, alignment.inverse().map(found.mask.nonzero_lps_mm())):
            return Sighting(Presence.SEEN, sample_around(volume, drawn_alike(known, volume, found)))
    except NothingFound:
        pass
    except Refusal:
        return Sighting(Presence.UNMATCHED)
    hidden = bool(volume.gap_beside(expected))
    return Sighting(Presence.ABSENT if share < _GONE and not hidden else Presence.UNMATCHED)


def drawn_alike(known: Sample, volume: Volume, found: Outline) -> Volume:
    """The outline that takes in as much of the nodule's blurred edge as `known` does, so that growth is read true.

    The outliner is more generous at some sizes than at others. Registering the nodule itself gives its change of
    volume without that bias. Where it has changed shape too much to register, the outliner's own border stands.
    """
    known_mm3, found_mm3 = known.outline.nonzero_mm3(), found.mask.nonzero_mm3()
    start = np.eye(4)
    start[:3, :3] *= (found_mm3 / known_mm3) ** (1 / 3)
    start[:3, 3] = found.mask.nonzero_lps_mm().mean(axis=0) - start[:3, :3] @ known.centre_lps_mm
    corners = volume.geometry.to_index(found.mask.geometry.corners_lps_mm)
    there = volume.cropped(volume.geometry.box_around(corners.min(axis=0), corners.max(axis=0)))
    images = (Volume(own.voxels.clip(*_HU_LIMITS).astype(np.float32), own.geometry) for own in (known.image, there))
    spacing_mm = known.image.geometry.spacing_mm
    edge = ndimage.distance_transform_edt(known.mask == 0, spacing_mm) <= max(_EDGE_MM, spacing_mm.max())
    comparison = Comparison.of(next(images), next(images), edge, _POINTS)
    (matrix,), (correlation,) = refine_linear(comparison, start[None], "affine", steps=50, step_mm=0.12)
    expected_mm3 = known_mm3 * np.linalg.det(matrix)
    trusted = correlation >= _LEAST_CORRELATION and abs(np.log(expected_mm3 / found_mm3)) <= _MOST_ADJUSTMENT
    return found.resized(expected_mm3) if trusted else found.mask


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
