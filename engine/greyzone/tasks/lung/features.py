"""What the call network is given: shape and density figures, and three slices."""

import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import Array
from greyzone.tasks.lung.region import BLANK_HU, Region
from greyzone.tasks.lung.shape import axes_mm
from greyzone.tasks.sample import Sample

GROUP_SIZES = {"size": 6, "density": 14, "calcification": 6, "shape": 8, "margin": 6, "surroundings": 9, "scan": 3}
_RINGS_MM = ((0.0, 1.5), (1.5, 3.0), (3.0, 5.0))
_PATCH_MARGIN_MM = 8.0
_USUAL_LONG_AXIS_MM = 8.0


def call_inputs(sample: Sample, architecture: str = "compact") -> dict[str, Array]:
    region = Region.of(sample)
    patch = _patch(region, 64, with_masks=False) if architecture == "resnet" else _patch(region, 32, with_masks=True)
    return {"figures": _figures(region), "patch": patch}


def _figures(region: Region) -> Array:
    """One vector, in the order of GROUP_SIZES."""
    areas = region.mask.sum(axis=(1, 2))
    widest = int(areas.argmax())
    slice_mm, pixel_mm = region.grid.spacing_mm[0], np.sqrt(region.grid.spacing_mm[1:].prod())
    axes = axes_mm(region.mask, region.grid)
    area_mm2, volume_mm3 = areas[widest] * pixel_mm**2, areas.sum() * region.grid.voxel_mm3
    size = [*np.log([volume_mm3, area_mm2, axes.long_mm, axes.short_mm, len(areas) * slice_mm]), np.sqrt(area_mm2)]

    inside, depth_mm = region.hu[region.mask], region.depth_mm[region.mask]
    core, on_widest = inside[depth_mm >= depth_mm.max() / 2], region.hu[widest][region.mask[widest]]
    quantiles = np.quantile(inside, [0.05, 0.25, 0.5, 0.75, 0.95, 1])
    levels = [*quantiles, inside.mean(), core.mean(), on_widest.mean(), inside.std(), core.std()]
    density = [*_squashed(np.array(levels)), *((inside > hu).mean() for hu in (-700, -500, -200))]
    calcification = [np.sqrt((values > hu).mean()) for values in (inside, core) for hu in (120, 250, 500)]

    rim = region.mask & (region.depth_mm <= region.grid.spacing_mm[1:].max())
    spread_mm2 = np.cov(np.argwhere(region.mask).T, bias=True) + np.eye(3) / 12
    least, middle, most = np.linalg.eigvalsh(spread_mm2 * np.outer(region.grid.spacing_mm, region.grid.spacing_mm))
    offsets = np.argwhere(rim[widest]) - np.argwhere(region.mask[widest]).mean(axis=0)
    radii = np.hypot(*offsets.T) + 0.5
    harmonics = np.exp(1j * np.outer(range(3, 9), np.arctan2(*offsets.T))) @ (radii / radii.mean() - 1) / len(radii)
    shape = [
        axes.short_mm / axes.long_mm,
        np.sqrt(least / most),
        np.sqrt(middle / most),
        area_mm2 / (axes.long_mm * axes.short_mm),
        radii.std() / radii.mean(),
        np.linalg.norm(harmonics),
        rim[widest].sum() / np.sqrt(areas[widest]),
        depth_mm.max() / np.sqrt(area_mm2),
    ]

    rings = [
        _or_blank(region.hu[region.visible & (region.depth_mm < -a) & (region.depth_mm >= -b)]) for a, b in _RINGS_MM
    ]
    ring_levels = np.array([np.quantile(ring, [0.5, 0.9]) for ring in rings])
    slopes = np.hypot(*np.gradient(region.hu, *region.grid.spacing_mm[1:], axis=(1, 2)))[rim]
    contrast_hu = max(core.mean() - ring_levels[2, 0], 0) + 50
    margin = [
        np.log1p(slopes.mean()),
        slopes.std() / (slopes.mean() + 1),
        slopes.mean() / contrast_hu,
        _squashed(region.hu[rim].mean()),
        _squashed(ring_levels[0, 0] - ring_levels[2, 0]),
        np.log(contrast_hu),
    ]
    surroundings = [*_squashed(ring_levels.ravel()), *(np.sqrt((ring > -300).mean()) for ring in rings)]
    noise_hu = np.median(np.abs(np.diff(rings[2], prepend=rings[2][0])))
    scan = np.log([slice_mm, pixel_mm, noise_hu + 5])
    return np.array([*size, *density, *calcification, *shape, *margin, *surroundings, *scan], np.float32)


def describe(figures: Array) -> list[str]:
    """Words for each group of figures."""
    size, density, calcification = np.split(figures, np.cumsum(list(GROUP_SIZES.values())))[:3]
    median_density, share_over_250_hu = density[2], calcification[1] ** 2
    return [
        "large size" if np.exp(size[2]) > _USUAL_LONG_AXIS_MM else "small size",
        "low density" if median_density < _squashed(-450) else "solid density",
        "calcium density" if share_over_250_hu > 0.02 else "no calcification",
        "its shape",
        "its margin",
        "the lung around it",
        "slice thickness and noise",
    ]


def _patch(region: Region, pixels: int, *, with_masks: bool) -> Array:
    """The slices at the nodule's three quartiles, zoomed to fit it, then their masks."""
    areas = region.mask.sum(axis=(1, 2))
    chosen = np.searchsorted(areas.cumsum(), areas.sum() * np.array([0.2, 0.5, 0.8]))
    spacing_mm = region.grid.spacing_mm[1:]
    extent_mm = (np.ptp(np.argwhere(region.mask.any(axis=0)), axis=0) + 1) * spacing_mm
    zoom = (extent_mm.max() + _PATCH_MARGIN_MM) / pixels / spacing_mm
    corner = (np.array(region.mask.shape[1:]) - 1 - zoom * (pixels - 1)) / 2
    planes = [*_squashed(region.hu[chosen]) - _squashed(BLANK_HU)]
    planes += list(region.mask[chosen].astype(np.float32)) if with_masks else []
    size = (pixels, pixels)
    return np.stack([ndimage.affine_transform(p, np.diag(zoom), corner, size, np.float32, order=1) for p in planes])


def _squashed(hu: Array | float) -> Array:
    """Linear over lung and soft tissue, and gentle over bone and metal."""
    return np.arcsinh(np.asarray(hu) / 500)


def _or_blank(hu: Array) -> Array:
    return hu if hu.size else np.array([BLANK_HU])
