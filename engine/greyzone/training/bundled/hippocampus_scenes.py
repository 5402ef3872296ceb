"""Training scenes for the hippocampus outliner: tight crops set into the template, then aged and degraded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.tasks.brain import LEFT, outliner
from greyzone.tasks.brain.template import HIPPOCAMPUS_LPS_MM, template, tipped_steps
from greyzone.tasks.sample import Sample

_SURROUND_VOXELS = 14
_SEAM_VOXELS = 2.0


def set_into_template(crop: Sample) -> Sample:
    """Gives a crop the surroundings that it has in a head, so that its border tells the network nothing."""
    grid, values = crop.image.geometry, crop.image.voxels.astype(np.float32)
    wide = grid.cropped(tuple(slice(-_SURROUND_VOXELS, side + _SURROUND_VOXELS) for side in grid.shape))  # type: ignore[arg-type]
    steps = tipped_steps(outliner.WINDOW_TIP_DEGREES)
    origin = HIPPOCAMPUS_LPS_MM[LEFT] - wide.to_index(crop.centre_lps_mm) @ steps
    around = resample(template().voxels, template().geometry, Geometry.from_steps(wide.shape, origin, steps))
    shares = np.linspace(0, 0.99, 34)
    inner = around[(slice(_SURROUND_VOXELS, -_SURROUND_VOXELS),) * 3]
    around = np.interp(around, np.quantile(inner, shares), np.quantile(values, shares))
    kept = (
        1 - ndimage.distance_transform_edt(np.pad(values * 0, _SURROUND_VOXELS, constant_values=1)) / _SEAM_VOXELS
    ).clip(0)
    blended = kept * np.pad(values, _SURROUND_VOXELS, "symmetric") + (1 - kept) * around
    image = Volume((blended / np.median(values)).astype(np.float32), wide)
    return replace(crop, image=image, mask=np.pad(crop.mask > 0, _SURROUND_VOXELS).astype(np.uint8))


class Scenes:
    def __init__(self, samples: Sequence[Sample], seed: int) -> None:
        self._places = [(sample.image.geometry, sample.outline.nonzero_middle_lps_mm()) for sample in samples]
        self._layers = [
            np.stack([s.image.voxels, s.mask, ndimage.distance_transform_edt(s.mask == 0)]).astype(np.float32)
            for s in samples
        ]
        self._random = np.random.default_rng(seed)

    def draw(self) -> tuple[Array, Array]:
        random = self._random
        which = random.integers(len(self._layers))
        grid, centre = self._places[which]
        turn = Rotation.from_euler("xyz", random.normal(0, (6, 6, 9)), degrees=True).as_matrix()
        zoom = np.exp(random.normal(0.02, 0.08) + random.normal(0, 0.04, (3, 1)))
        window = Geometry.centred(
            outliner.WINDOW_SHAPE, centre + random.normal(0, 1.8, 3), zoom * turn @ grid.steps_lps_mm
        )
        values, mask, away_mm = resample(self._layers[which], grid, window)
        if random.random() < 0.3:
            # The crops are of young people. With age, dark fluid opens up above and beside the hippocampus.
            above = np.linspace(-0.7, 0.7, outliner.WINDOW_SHAPE[0], dtype=np.float32)[:, None, None]
            width_mm = (self._smooth_field() + above) * random.uniform(1, 5)
            fluid = (width_mm - away_mm).clip(0, 1) * (1 - mask)
            values = values * (1 - fluid) + fluid * random.uniform(0.15, 0.5)
        values = values.clip(0) ** random.uniform(0.7, 1.5) * np.exp(self._smooth_field() * 0.06)
        if random.random() < 0.45:
            values = ndimage.gaussian_filter(values, random.uniform(0, 1.0) * random.uniform(0.7, 1.2, 3))
        elif random.random() < 0.4:
            values = values + (values - ndimage.uniform_filter(values, 3)) * random.uniform(0, 1.2)
        values = values + random.standard_normal(values.shape, np.float32) * random.exponential(0.025)
        # Interpolation has softened the mask; left so, it would teach the network to blur its borders.
        target = (2 * mask - 0.5).clip(0, 1)
        return outliner.normalised(values)[None] * np.float32(random.uniform(0.85, 1.15)), target

    def _smooth_field(self) -> Array:
        knots = self._random.standard_normal((4, 5, 4))
        spacing = (np.array(outliner.WINDOW_SHAPE) - 1) / (np.array(knots.shape) - 1)
        return resample(knots, Geometry.axial(knots.shape, spacing), Geometry.axial(outliner.WINDOW_SHAPE, (1, 1, 1)))
