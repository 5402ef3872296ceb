"""Outlines a nodule from a click or a drag, with a U-Net on a window that zooms to fit it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from greyzone.domain.errors import NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.learning.inference import inferring
from greyzone.learning.unet import UNet
from greyzone.tasks.lung.lungs import place_in_lungs
from greyzone.tasks.sample import Sample

WINDOW_SHAPE = (16, 40, 40)
FIRST_FIELD_MM = 40.0
FIELD_LIMITS_MM = (22.0, 140.0)
FIELD_PER_EXTENT = 1.9
AIR_HU = -1024.0
NODULE_LIKELIHOOD_FLOOR = 0.3
_INSIDE_ABOVE, _BORDER_SHARE = 0.42, 0.56
"""Chosen on validation patients. The final border lies at a share of the first outline's mean likelihood, since one
level takes in the blur around a sharp nodule and cuts into a faint one."""
_MAX_ZOOMS = 4
_SETTLED_ZOOM = 0.12
_CLICK_BLUR_MM = 2.0
_CLICK_REACH_MM = 3.0
_INSISTED_DIAMETER_MM = 5.0
_Mirrors = tuple[tuple[int, ...], ...]
_LAST_LOOKS: dict[float, _Mirrors] = {1.0: ((), (-1, -2, -3)), 0.85: ((-1,), (-2, -3)), 1.25: ((-2,), (-1, -3))}
"""By zoom, the axes to mirror. The mean of these views is steadier than any of them."""


def build_network() -> nn.Module:
    """Its two outputs are the outline, and whether the click is on a nodule at all."""
    return UNet(channels=6, outputs=2, widths=(16, 32, 48, 64), planar_top=True)


def window_around(grid: Geometry, centre_lps_mm: Array, field_mm: float) -> Geometry:
    """Thick slices are kept as they are, since interpolating them blurs the ends of a nodule."""
    slices, rows, _ = WINDOW_SHAPE
    spacing_mm = np.array([max(grid.spacing_mm[0], field_mm / slices), field_mm / rows, field_mm / rows])
    steps = grid.steps_lps_mm * (spacing_mm / grid.spacing_mm)[:, None]
    first = grid.to_index(centre_lps_mm - (np.array(WINDOW_SHAPE) - 1) / 2 @ steps)
    first[0] = np.rint(first[0])
    return Geometry.from_steps(WINDOW_SHAPE, grid.to_lps(first), steps)


def field_for(extent_mm: float) -> float:
    return float(np.clip(FIELD_PER_EXTENT * extent_mm, *FIELD_LIMITS_MM))


def distances_mm(grid: Geometry, point_lps_mm: Array) -> Array:
    offsets = zip(np.indices(grid.shape, sparse=True), grid.to_index(point_lps_mm), grid.spacing_mm, strict=True)
    return np.sqrt(sum((((index - at) * step) ** 2).astype(np.float32) for index, at, step in offsets))


def network_input(hu: Array, window: Geometry, mark: Mark) -> Array:
    away_mm = distances_mm(window, np.array(mark.point_lps_mm))
    channels = np.empty((6, *WINDOW_SHAPE), np.float32)
    channels[0] = np.exp(-0.5 * (away_mm / max(_CLICK_BLUR_MM, window.spacing_mm[0] / 2)) ** 2)
    channels[1] = np.clip(3 - 5 * away_mm / mark.diameter_mm, 0, 1) if mark.diameter_mm else 0
    channels[2] = (hu.clip(AIR_HU, 600) + 500) / 400
    channels[3] = (hu.clip(AIR_HU, -400) + 750) / 150  # Ground glass would be lost in the wide window.
    channels[4], channels[5] = np.log(window.spacing_mm[:2])
    return channels


def nodule_logit(inputs: Tensor, outputs: Tensor) -> Tensor:
    click = inputs[:, 0].flatten(1)
    return (outputs[:, 1].flatten(1) * click).sum(1) / click.sum(1).clamp(min=1e-6)


@dataclass(frozen=True)
class _Look:
    window: Geometry
    inside: Array
    nodule_likelihood: float


@dataclass(frozen=True)
class Outline:
    mask: Volume
    inside: Array
    """The chance that each voxel of the mask's grid is nodule."""

    def resized(self, volume_mm3: float) -> Volume:
        """The likeliest voxels in and beside the mask that make up this volume."""
        near = ndimage.binary_dilation(self.mask.voxels, np.ones((3, 5, 5)))
        likeliest = np.argsort(-self.inside[near], kind="stable")[
            : max(1, round(volume_mm3 / self.mask.geometry.voxel_mm3))
        ]
        voxels = np.zeros_like(self.mask.voxels)
        voxels.flat[np.flatnonzero(near)[likeliest]] = 1
        return Volume(voxels, self.mask.geometry)


def outline_nodule(volume: Volume, mark: Mark, network: nn.Module) -> Outline:
    """On the lattice of the upright `volume`. Raises NothingFound unless the mark insists."""
    point = np.array(mark.point_lps_mm)
    if not volume.geometry.contains(point):
        low, high = volume.geometry.corners_lps_mm.min(axis=0), volume.geometry.corners_lps_mm.max(axis=0)
        spans = ", ".join(f"{axis} {a:.0f} to {b:.0f}" for axis, a, b in zip("xyz", low, high, strict=True))
        raise Refusal(f"The point is outside the scan, which covers {spans} mm (LPS).")
    if gap := volume.gap_beside(point[None]):
        raise Refusal(f"Cannot measure the nodule: {gap}. Import the complete series.")
    centre, field_mm = point, field_for(mark.diameter_mm) if mark.diameter_mm else FIRST_FIELD_MM
    for _ in range(_MAX_ZOOMS):
        look = _look(volume, window_around(volume.geometry, centre, field_mm), mark, network)
        indices = np.argwhere(_part_at(look.inside > _INSIDE_ABOVE, look.window, point))
        if not len(indices):
            break
        centre = look.window.to_lps((indices.min(axis=0) + indices.max(axis=0)) / 2)
        extent_mm = (np.ptp(indices, axis=0) + np.array([0, 1, 1])) * look.window.spacing_mm
        field_mm, previous_mm = field_for(extent_mm.max()), field_mm
        if abs(np.log(field_mm / previous_mm)) < _SETTLED_ZOOM:
            break
    looks = [
        _look(volume, window_around(volume.geometry, centre, field_mm * zoom), mark, network, mirrors)
        for zoom, mirrors in _LAST_LOOKS.items()
    ]
    corners = volume.geometry.to_index(looks[0].window.corners_lps_mm)
    grid = volume.geometry.cropped(volume.geometry.box_around(corners.min(axis=0), corners.max(axis=0)))
    inside = np.mean([resample(look.inside, look.window, grid, outside=0) for look in looks], axis=0)
    mask = _part_at(inside > _INSIDE_ABOVE, grid, point)
    if mask.any():
        mask = _part_at(inside > _BORDER_SHARE * inside[mask].mean(), grid, point)
    likelihood = np.mean([look.nodule_likelihood for look in looks])
    if not (mark.insist or (likelihood >= NODULE_LIKELIHOOD_FLOOR and mask.any())):
        raise NothingFound("No nodule was found at this point: it looks like a vessel or normal tissue.")
    if not mask.any():
        away_mm = distances_mm(grid, point)
        mask = away_mm <= max((mark.diameter_mm or _INSISTED_DIAMETER_MM) / 2, away_mm.min())
    return Outline(Volume(mask.astype(np.uint8), grid), inside)


def sample_around(volume: Volume, mask: Volume) -> Sample:
    volume = volume.upright()
    try:
        sample = Sample.cut(volume, mask)
    except Refusal as error:
        raise Refusal(f"Cannot measure the nodule: {error}.") from error
    return replace(sample, facts=place_in_lungs(volume, sample.centre_lps_mm))


def _look(volume: Volume, window: Geometry, mark: Mark, network: nn.Module, mirrors: _Mirrors = ((),)) -> _Look:
    hu = resample(volume.voxels, volume.geometry, window)
    with inferring(network) as device:
        single = torch.from_numpy(network_input(hu, window, mark)).to(device)
        inputs = torch.stack([single.flip(axes) for axes in mirrors])
        outputs = network(inputs.contiguous(memory_format=torch.channels_last_3d))
        inside = torch.stack([output[0].flip(axes) for output, axes in zip(outputs, mirrors, strict=True)]).sigmoid()
        return _Look(window, inside.mean(0).cpu().numpy(), float(nodule_logit(inputs, outputs).mean().sigmoid()))


def _part_at(mask: Array, grid: Geometry, point_lps_mm: Array) -> Array:
    """The connected part of `mask` nearest to the point, or nothing where none is within reach."""
    away_mm = np.where(mask, distances_mm(grid, point_lps_mm), np.inf)
    if away_mm.min() > _CLICK_REACH_MM + grid.spacing_mm[0] / 2:
        return np.zeros_like(mask)
    parts, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    return parts == parts.flat[away_mm.argmin()]
