import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import Geometry
from greyzone.imaging.volume import Volume


def points_of(grid):
    return grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))


def balls(*spheres, grid=None, seed=0):
    """Synthetic lung with solid balls, each (centre, diameter in mm) or (centre, diameter, HU)."""
    grid = grid or Geometry.centred((48, 80, 80), (0, 0, 0), np.diag([1.25, 0.7, 0.7])[:, ::-1])
    hu, points = np.full(grid.shape, -850.0), points_of(grid)
    for centre, diameter_mm, *density in spheres:
        inside = (diameter_mm / 2 - np.linalg.norm(points - centre, axis=-1) + 0.5).clip(0, 1)
        hu = np.maximum(hu, -850 + inside * ((density or [30])[0] + 850))
    hu = ndimage.gaussian_filter(hu + np.random.default_rng(seed).normal(0, 40, grid.shape), (0.3, 0.7, 0.7))
    return Volume(np.rint(hu).astype(np.int16), grid)


def ball_mask(grid, centre, diameter_mm):
    return Volume((np.linalg.norm(points_of(grid) - centre, axis=-1) <= diameter_mm / 2).astype(np.uint8), grid)


def to_prior(points_lps_mm):
    """A known motion between two visits: a turn, a shift, and a smooth deformation of up to 6 mm."""
    x, y, z = np.moveaxis(np.asarray(points_lps_mm, np.float32), -1, 0)
    cos, sin = np.cos(np.float32(0.06)), np.sin(np.float32(0.06))
    moved = (
        cos * x - sin * y + 7 + 2 * np.sin(z / 60),
        sin * x + cos * y - 9 + 3 * np.sin(x / 70),
        z + 21 + 6 * np.sin(y / 90),
    )
    return np.stack(moved, axis=-1)


def from_prior(points_lps_mm):
    found = np.array(points_lps_mm, np.float32)
    for _ in range(25):
        found -= to_prior(found) - points_lps_mm
    return found


def next_visit(prior, *, grown=(), seed=1):
    """`prior` moved by `to_prior` and re-noised. Each of `grown` is (centre in the prior, radius, volume factor)."""
    grid = prior.geometry
    grid = Geometry.from_steps(grid.shape, grid.origin_lps_mm - (7, -9, 21), grid.steps_lps_mm)
    random, slabs = np.random.default_rng(seed), []
    for start in range(0, grid.shape[0], 10):
        slab = grid.cropped((slice(start, min(start + 10, grid.shape[0])), *(slice(0, n) for n in grid.shape[1:])))
        points = to_prior(points_of(slab))
        indices = prior.geometry.to_index(points)
        hu = ndimage.map_coordinates(prior.voxels, np.moveaxis(indices, -1, 0), np.float32, order=1, cval=-1000)
        hu += random.normal(0, 15, hu.shape)
        slabs.append(hu)
    voxels = np.concatenate(slabs)
    for centre, radius_mm, factor in grown:
        index = grid.to_index(from_prior(centre))
        box = grid.box_around(index, index, 2.2 * radius_mm + 8)
        offsets = to_prior(points_of(grid.cropped(box))) - centre
        away_mm = np.linalg.norm(offsets, axis=-1, keepdims=True)
        zoom = np.interp(away_mm, (1.3 * radius_mm + 2, 2.2 * radius_mm + 6), (factor ** (-1 / 3), 1))
        near = prior.cropped(prior.geometry.box_around(*[prior.geometry.to_index(centre)] * 2, 4 * radius_mm + 20))
        # Cubic, so that the nodule under test is as sharp as it was.
        indices = np.moveaxis(near.geometry.to_index(centre + offsets * zoom), -1, 0)
        voxels[box] = ndimage.map_coordinates(near.voxels, indices, np.float32, order=3, mode="nearest")
        voxels[box] += random.normal(0, 15, voxels[box].shape)
    return Volume(np.rint(voxels).astype(np.int16), grid)


def erased(volume, outline):
    """The scan with lung in place of a nodule."""
    from greyzone.imaging.masks import mask_on

    box = volume.geometry.box_around(*[volume.geometry.to_index(outline.nonzero_middle_lps_mm())] * 2, 25)
    gone = ndimage.binary_dilation(mask_on(outline, volume.geometry.cropped(box)), np.ones((3, 5, 5)))
    voxels = volume.voxels.copy()
    voxels[box][gone] = np.random.default_rng(0).normal(-860, 25, gone.sum())
    return Volume(voxels, volume.geometry)
