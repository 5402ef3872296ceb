"""Where the lungs are, roughly: enough to guide registration and to propose a side."""

import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.registration.levels import coarse
from greyzone.imaging.volume import Volume

_AERATED_BELOW_HU = -450
_SURVEY_MM, _RENDERED_MM = 5.0, 2.0
_BOTH_LUNGS_WIDER_MM, _WHOLE_LUNG_TALLER_MM, _MIDLINE_DOUBT_MM = 180.0, 150.0, 12.0


def lung_mask(hu: Array) -> Array:
    """Of a coarse upright scan: the large spaces of air that have tissue on all four sides."""
    tissue = hu > _AERATED_BELOW_HU
    enclosed = ~tissue
    for axis in (1, 2):
        enclosed &= np.logical_or.accumulate(tissue, axis) & np.flip(
            np.logical_or.accumulate(np.flip(tissue, axis), axis), axis
        )
    parts, count = ndimage.label(ndimage.binary_erosion(enclosed, border_value=1))
    if not count:
        return enclosed
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    return ndimage.binary_dilation((sizes > sizes.max() / 5)[parts])


def place_in_lungs(volume: Volume, point_lps_mm: Array) -> dict[str, float]:
    """As much as the scan shows of: side (+1 left, −1 right), and height and depth from 0 to 1."""
    grid = volume.geometry
    strides = np.maximum(_SURVEY_MM // grid.spacing_mm, 1).astype(int)
    lungs = lung_mask(np.array(volume.voxels[:: strides[0], :: strides[1], :: strides[2]]))
    if not volume.sides_known or not lungs.any():
        return {}
    survey = Geometry.from_steps(lungs.shape, grid.origin_lps_mm, grid.steps_lps_mm * strides[:, None])
    points = Volume(lungs, survey).nonzero_lps_mm()
    right_mm, left_mm = np.quantile(points[:, 0], [0.002, 0.998])
    midline_mm = (right_mm + left_mm) / 2
    if left_mm - right_mm < _BOTH_LUNGS_WIDER_MM or abs(point_lps_mm[0] - midline_mm) < _MIDLINE_DOUBT_MM:
        return {}
    side = float(np.sign(point_lps_mm[0] - midline_mm))
    # Away from the midline, so that the trachea does not count as lung.
    own = points[(points[:, 0] - midline_mm) * side > 2 * _MIDLINE_DOUBT_MM]
    low, high = np.quantile(own, [0.002, 0.998], axis=0)
    areas = lungs.sum(axis=(1, 2))
    if high[2] - low[2] < _WHOLE_LUNG_TALLER_MM or max(areas[0], areas[-1]) > areas.max() / 4:
        return {"lung_side": side}
    _, depth, height = ((point_lps_mm - low) / (high - low)).tolist()
    return {"lung_side": side, "lung_height": height, "lung_depth": depth}


def vessels_and_bones(volume: Volume) -> Volume:
    """Opacities that show the vessels through a faint lung and ribs, without the chest wall that would hide them."""
    scan = coarse(volume, _RENDERED_MM)
    lungs = ndimage.maximum_filter(lung_mask(scan.voxels), 5)
    inside = ndimage.gaussian_filter(ndimage.minimum_filter(lungs, 7).astype(np.float32), 0.8)
    vessels = inside * np.interp(scan.voxels, (-750, -250), (10, 255))
    return Volume(np.maximum(vessels, np.interp(scan.voxels, (180, 500), (0, 45))).astype(np.uint8), scan.geometry)
