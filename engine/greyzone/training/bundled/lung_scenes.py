"""Training scenes for the outliner: tight nodule crops blended into real lung.

A crop ends where its nodule ends, so its border gives the answer away. Scenes therefore vary the seam, carry the
surroundings on beyond the crop, and give seams to scenes that have no nodule.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from greyzone.domain.marks import Mark
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.tasks.lung import outliner
from greyzone.tasks.lung.shape import axes_mm
from greyzone.tasks.sample import Sample
from greyzone.training.bundled.lidc import Chest, Nodule

_GROUND_GLASS_WEIGHT = 1.8
_NO_NODULE_SHARE, _BESIDE_NODULE_SHARE, _DRAG_SHARE, _FIRST_LOOK_SHARE = 0.13, 0.07, 0.3, 0.2
_ORGAN_SHARE, _WIDEST_ORGAN_DRAG_MM = 0.07, 45
_MARKED_NODULE_CLEARANCE_MM = 25.0


@dataclass(frozen=True)
class _Crop:
    layers: Array
    """HU, the mask, and the distance in plane from the mask."""
    grid: Geometry
    inside: Array
    long_axis_mm: float

    @classmethod
    def of(cls, sample: Sample) -> "_Crop":
        mask, grid = sample.mask > 0, sample.image.geometry
        outlined = np.flatnonzero(mask.any(axis=(1, 2)))
        nearest = [outlined[np.abs(outlined - index).argmin()] for index in range(len(mask))]
        away_mm = [ndimage.distance_transform_edt(~mask[index], grid.spacing_mm[1:]) for index in nearest]
        layers = np.stack([sample.image.voxels.clip(outliner.AIR_HU), mask, away_mm]).astype(np.float32)
        return cls(layers, grid, np.argwhere(mask), axes_mm(mask, grid).long_mm)


class Scenes:
    def __init__(
        self, nodules: Sequence[Nodule], chests: Sequence[Chest], seed: int, masses: Sequence[Sample] = ()
    ) -> None:
        """With `masses` come clicks on great vessels and organs, from which they must be told apart."""
        self._organ_share = _ORGAN_SHARE if masses else 0.0
        self._crops = [_Crop.of(sample) for sample in (*(nodule.sample for nodule in nodules), *masses)]
        weights = np.ones(len(self._crops))
        weights[np.flatnonzero([nodule.ground_glass for nodule in nodules])] = _GROUND_GLASS_WEIGHT
        self._shares = weights / weights.sum()
        self._chests = chests
        self._marked = [np.array([sample.centre_lps_mm for sample in chest.nodules.values()]) for chest in chests]
        self._random = np.random.default_rng(seed)

    def draw(self) -> tuple[Array, Array, Array]:
        """The network's input, the outline, and whether the click is on a nodule."""
        random = self._random
        crop = self._crops[random.choice(len(self._crops), p=self._shares)]
        kind = random.random()
        on_organ = kind > 1 - self._organ_share
        on_nodule = kind >= _NO_NODULE_SHARE + _BESIDE_NODULE_SHARE and not on_organ
        if on_organ:
            hu, window, click = self._on_organ(crop.grid.spacing_mm[0])
            target = np.zeros_like(hu)
        elif kind < _NO_NODULE_SHARE:
            hu, window, click = self._without_nodule(crop.grid.spacing_mm[0])
            target = np.zeros_like(hu)
        else:
            click = self._click_on(crop) if on_nodule else self._click_beside(crop)
            window = self._window_on(crop, click) if on_nodule else self._small_window(crop.grid, click)
            hu, target = self._blend(crop, window)
        diameter_mm = None
        if random.random() < _DRAG_SHARE:
            widest_mm = _WIDEST_ORGAN_DRAG_MM if on_organ else 12
            diameter_mm = crop.long_axis_mm * random.uniform(0.8, 1.12) if on_nodule else random.uniform(4, widest_mm)
            if on_nodule:
                click = crop.grid.to_lps(crop.inside.mean(axis=0)) + self._within_mm(2.0)
        hu = hu * random.uniform(0.96, 1.04) + random.standard_normal(hu.shape, np.float32) * random.exponential(14)
        inputs = outliner.network_input(hu, window, Mark(tuple(click), diameter_mm))
        mirrored = tuple(axis for axis in (-3, -2, -1) if random.random() < 0.5)
        return np.flip(inputs, mirrored), np.flip(target, mirrored), np.array(on_nodule, np.float32)

    def _within_mm(self, radius_mm: float) -> Array:
        direction = self._random.standard_normal(3)
        return direction / np.linalg.norm(direction) * radius_mm * self._random.random() ** 0.5

    def _click_on(self, crop: _Crop) -> Array:
        centre, anywhere = crop.inside.mean(axis=0), self._random.choice(crop.inside)
        if self._random.random() < 0.6:
            return crop.grid.to_lps(centre) + self._within_mm(2.2)
        return crop.grid.to_lps(centre + (anywhere - centre) * self._random.uniform(0.4, 1))

    def _click_beside(self, crop: _Crop) -> Array:
        hu, _, away_mm = crop.layers[:, :, 2:-2, 2:-2]
        weights = (away_mm > min(4.5, away_mm.max() - 0.1)) * np.where(hu > -550, 15.0, 1.0)
        chosen = self._random.choice(weights.size, p=weights.ravel() / weights.sum())
        return crop.grid.to_lps(np.add(np.unravel_index(chosen, weights.shape), (0, 2, 2)))

    def _window_on(self, crop: _Crop, click: Array) -> Geometry:
        if self._random.random() < _FIRST_LOOK_SHARE:
            return self._turned(outliner.window_around(crop.grid, click, outliner.FIRST_FIELD_MM))
        extent_mm = ((np.ptp(crop.inside, axis=0) + np.array([0, 1, 1])) * crop.grid.spacing_mm).max()
        field_mm = outliner.field_for(extent_mm) * np.exp(self._random.normal(0.03, 0.16))
        centre = crop.grid.to_lps((crop.inside.min(axis=0) + crop.inside.max(axis=0)) / 2)
        return self._turned(outliner.window_around(crop.grid, centre + self._within_mm(field_mm / 12), field_mm))

    def _small_window(self, grid: Geometry, click: Array) -> Geometry:
        field_mm = outliner.FIELD_LIMITS_MM[0] * np.exp(self._random.exponential(0.35) % 1.4 - 0.1)
        return self._turned(outliner.window_around(grid, click + self._within_mm(field_mm / 8), field_mm))

    def _turned(self, window: Geometry) -> Geometry:
        steps = Rotation.from_euler("z", self._random.uniform(0, 2 * np.pi)).apply(np.array(window.steps_lps_mm))
        return Geometry.centred(outliner.WINDOW_SHAPE, window.centre_lps_mm, steps)

    def _lung(self, steps: Array, places: str = "lung", off_centre_mm: Array | float = 0.0) -> tuple[Array, Geometry]:
        """A window of a whole scan that holds none of its marked nodules. One voxel of it is the chosen place."""
        reach_mm = np.abs(steps.T) @ outliner.WINDOW_SHAPE / 2 + _MARKED_NODULE_CLEARANCE_MM
        while True:
            which = int(self._random.integers(len(self._chests)))
            chest = self._chests[which]
            grid = chest.volume.geometry
            index = (
                self._random.integers(grid.shape) if places == "any" else self._random.choice(getattr(chest, places))
            )
            window = Geometry.centred(outliner.WINDOW_SHAPE, grid.to_lps(index) + steps[0] / 2 - off_centre_mm, steps)
            if (np.abs(self._marked[which] - window.centre_lps_mm) > reach_mm).any(axis=1).all():
                return resample(chest.volume.voxels, grid, window), window

    def _without_nodule(self, slice_mm: float) -> tuple[Array, Geometry, Array]:
        random = self._random
        grid = Geometry.axial((1, 1, 1), (random.choice([slice_mm, 2.5]), 1, 1))
        steps = self._small_window(grid, np.zeros(3)).steps_lps_mm
        hu, window = self._lung(steps, random.choice(["vessels", "lung", "any"], p=[0.78, 0.14, 0.08]))
        click = window.centre_lps_mm - steps[0] / 2
        if random.random() < 0.5:
            away_mm = outliner.distances_mm(window, click + self._within_mm(3))
            kept = np.clip((random.uniform(9, 18) - away_mm) / random.uniform(1, 5), 0, 1)
            hu = kept * hu + (1 - kept) * self._lung(steps)[0]
        shift = (0, *random.integers(-4, 5, 2))
        hu = ndimage.shift(hu, shift, order=0, mode="reflect")
        return hu, window, click + shift @ steps + self._within_mm(0.7)

    def _on_organ(self, slice_mm: float) -> tuple[Array, Geometry, Array]:
        random = self._random
        grid = Geometry.axial((1, 1, 1), (random.choice([slice_mm, 2.5]), 1, 1))
        field_mm = np.exp(random.uniform(*np.log([outliner.FIRST_FIELD_MM / 1.2, outliner.FIELD_LIMITS_MM[1]])))
        steps = self._turned(outliner.window_around(grid, np.zeros(3), field_mm)).steps_lps_mm
        off_centre_mm = self._within_mm(field_mm / 5)
        hu, window = self._lung(steps, "organs", off_centre_mm)
        # Both scans are enhanced, and an aorta must be known without that.
        hu = np.where(hu > 60, 60 + (hu - 60) * random.choice([1, random.random()]), hu)
        return hu.astype(np.float32), window, window.centre_lps_mm - steps[0] / 2 + off_centre_mm

    def _blend(self, crop: _Crop, window: Geometry) -> tuple[Array, Array]:
        random = self._random
        hu, mask, away_mm = resample(crop.layers, crop.grid, window)
        to_crop = (crop.grid.inverse @ window.affine).astype(np.float32)
        slices, rows, columns = np.indices(window.shape, np.float32, sparse=True)
        index = slices * to_crop[0, 0] + to_crop[0, 3]
        beyond = np.maximum(-index, index - crop.grid.shape[0] + 1).clip(0)
        kept = np.ones(1, np.float32)
        feather, trim = random.uniform(1, 6), random.uniform(0, 3)
        for axis in (1, 2):
            index = rows * to_crop[axis, 1] + columns * to_crop[axis, 2] + to_crop[axis, 3]
            kept = kept * np.clip((np.minimum(index, crop.grid.shape[axis] - 1 - index) + 0.5 - trim) / feather, 0, 1)
        if random.random() < 0.3:
            kept = kept * np.clip((random.uniform(3.5, 7) - away_mm) / 2.5, 0, 1)
        within = np.clip(1 - beyond, 0, 1)
        if random.random() < 0.3:
            kept = kept * within
        else:
            # Vessels and pleura go on beyond the crop; the nodule leaves only a partial-volume ghost.
            goes_on = np.clip(1 - beyond * crop.grid.spacing_mm[0] / random.uniform(4, 16), 0, 1)
            ghost = np.interp(beyond, (0, 1, 2), (1, random.uniform(0, 0.4), 0))
            nodule = np.clip((2.2 - away_mm) / 1.2, 0, 1)
            kept = kept * (nodule * ghost + (1 - nodule) * goes_on)
        lung, _ = self._lung(self._turned(window).steps_lps_mm)
        return (kept * hu + (1 - kept) * lung).astype(np.float32), (mask * within).astype(np.float32)
