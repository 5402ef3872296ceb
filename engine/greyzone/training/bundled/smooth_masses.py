"""Synthetic round masses. LIDC-IDRI has few, so without them the outliner takes a smooth mass for a great vessel."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from greyzone.imaging.geometry import Geometry
from greyzone.imaging.volume import Volume
from greyzone.tasks.sample import Sample

_DIAMETERS_MM = (14, 70)
_MARGIN_MM = 8.0
_READERS_EDGE_MM = 0.2
"""The readers take in some of the blurred edge. Masses outlined otherwise would teach the network two rules."""


def smooth_masses(count: int, seed: int) -> list[Sample]:
    random = np.random.default_rng(seed)
    return [_mass(random) for _ in range(count)]


def _mass(random: np.random.Generator) -> Sample:
    radius_mm = np.exp(random.uniform(*np.log(_DIAMETERS_MM))) / 2
    pixel_mm = random.uniform(0.6, 1.0)
    spacing_mm = np.array([random.choice([1.0, 1.25, 2.0, 2.5, 3.0]), pixel_mm, pixel_mm])
    shape = (2 * (radius_mm + _MARGIN_MM) / spacing_mm).astype(int)
    offsets_mm = (np.moveaxis(np.indices(shape), 0, -1) - (shape - 1) / 2) * spacing_mm
    squeeze = Rotation.random(rng=random).as_matrix() * (1 + random.exponential(0.12, 3))
    knots = random.normal(0, random.uniform(0, 0.08) * radius_mm, (6, 6, 6))
    depth_mm = radius_mm - np.linalg.norm(offsets_mm @ squeeze, axis=-1) + ndimage.zoom(knots, shape / 6)
    lung_hu, mass_hu = random.uniform(-900, -780), random.uniform(-10, 80)
    hu = lung_hu + (depth_mm + 0.5).clip(0, 1) * (mass_hu - lung_hu) + random.normal(0, random.uniform(10, 70), shape)
    blurred = ndimage.gaussian_filter(hu, random.uniform(0.6, 1.4) * np.array([0.35, 0.7, 0.7]))
    grid = Geometry.axial(shape, spacing_mm)
    mask = Volume((depth_mm > -_READERS_EDGE_MM).astype(np.uint8), grid)
    return Sample.cut(Volume(blurred.astype(np.int16), grid), mask)
