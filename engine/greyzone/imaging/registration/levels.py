"""Coarse copies of a scan, and how well two of them agree."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume

_SLICES_AT_ONCE = 16
_THREADED_CHUNKS = 4


def coarse(volume: Volume, spacing_mm: float, limits: tuple[float, float] | None = None) -> Volume:
    """Cubic voxels along the patient's axes, clipped to `limits` and averaged so that nothing aliases."""
    grid = volume.geometry
    factors = np.minimum(np.maximum(np.floor(spacing_mm / grid.spacing_mm + 0.25), 1), grid.shape).astype(int)
    slabs = []
    for start in range(0, grid.shape[0] - factors[0] + 1, factors[0] * _SLICES_AT_ONCE):
        slab = torch.from_numpy(
            np.array(volume.voxels[start : start + factors[0] * _SLICES_AT_ONCE], np.float32, order="C")
        )
        slab = functional.avg_pool2d(slab.clamp_(*limits) if limits else slab, factors[1:].tolist())
        slabs.append(slab[: len(slab) - len(slab) % factors[0]].unflatten(0, (-1, factors[0])).mean(1))
    pooled = torch.cat(slabs).numpy()
    source = Geometry.from_steps(pooled.shape, grid.to_lps((factors - 1) / 2), grid.steps_lps_mm * factors[:, None])
    extent_mm = np.ptp(source.corners_lps_mm, axis=0)[::-1]
    target = Geometry.centred(extent_mm // spacing_mm + 1, source.centre_lps_mm, np.eye(3)[::-1] * spacing_mm)
    return Volume(resample(pooled, source, target), target)


def blurred(volume: Volume, sigma_voxels: float) -> Volume:
    return Volume(ndimage.gaussian_filter(volume.voxels, sigma_voxels, truncate=2.5), volume.geometry)


def local_contrast(volume: Volume, floor: float, width_voxels: int = 5) -> Volume:
    """Each voxel against its neighbours, which cancels breathing's change of density and MRI's shading."""
    detail = volume.voxels - ndimage.uniform_filter(volume.voxels, width_voxels)
    return Volume(detail / np.sqrt(ndimage.uniform_filter(detail**2, width_voxels).clip(0) + floor**2), volume.geometry)


class Sampler:
    """Differentiable reads of an image, or of a field with channels first, at points in the patient."""

    def __init__(self, grid: Geometry) -> None:
        to_unit = (grid.inverse[:3] * (2 / np.maximum(np.array(grid.shape) - 1, 1))[:, None])[::-1]
        self._matrix = torch.tensor(to_unit[:, :3].T.copy(), dtype=torch.float32)
        self._offset = torch.tensor(to_unit[:, 3] - 1, dtype=torch.float32)

    def unit(self, points_lps_mm: Tensor) -> Tensor:
        return points_lps_mm @ self._matrix + self._offset

    def read(self, values: Tensor, unit: Tensor) -> Tensor:
        """(channels, slices, rows, columns) at (..., 3) gives (..., channels)."""
        # torch shares out 3D sampling among threads only by batch.
        chunks = _THREADED_CHUNKS if unit[..., 0].numel() % _THREADED_CHUNKS == 0 else 1
        grid = unit.reshape(chunks, 1, 1, -1, 3)
        read = functional.grid_sample(
            values.expand(chunks, *values.shape), grid, padding_mode="border", align_corners=True
        )
        return read.movedim(1, -1).reshape(*unit.shape[:-1], -1)


@dataclass(frozen=True)
class Comparison:
    """Points of the fixed image with their values, and the moving image to look them up in."""

    points_lps_mm: Tensor
    values: Tensor
    moving: Tensor
    sampler: Sampler

    @classmethod
    def of(cls, fixed: Volume, moving: Volume, weights: Array, count: int) -> "Comparison":
        """Draws points in proportion to `weights`, evenly and repeatably."""
        total = np.cumsum(weights, dtype=np.float64)
        chosen = np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])
        # Off the voxel centres, so that interpolation's blur does not favour whole-voxel shifts.
        jitter = np.random.default_rng(0).uniform(-0.5, 0.5, (count, 3))
        indices = np.stack(np.unravel_index(chosen, fixed.geometry.shape), axis=1) + jitter
        points = torch.tensor(fixed.geometry.to_lps(indices), dtype=torch.float32)
        own = Sampler(fixed.geometry)
        values = own.read(torch.from_numpy(fixed.voxels)[None], own.unit(points))[:, 0]
        return cls(points, values, torch.from_numpy(moving.voxels)[None], Sampler(moving.geometry))

    def covered(self, mapped_lps_mm: Tensor) -> Tensor:
        return (self.sampler.unit(mapped_lps_mm.detach()).abs() <= 1).all(-1).float()

    def moving_at(self, mapped_lps_mm: Tensor) -> Tensor:
        return self.sampler.read(self.moving, self.sampler.unit(mapped_lps_mm))[..., 0]

    def correlation(self, mapped_lps_mm: Tensor) -> Tensor:
        """Over the points that land inside the moving image. Leading axes are separate candidates."""
        found = self.moving_at(mapped_lps_mm)
        inside = self.covered(mapped_lps_mm)
        count = inside.sum(-1, keepdim=True).clamp(min=1)
        first, second = (inside * (v - (v * inside).sum(-1, keepdim=True) / count) for v in (self.values, found))
        return (first * second).sum(-1) / (first.square().sum(-1) * second.square().sum(-1) + 1e-9).sqrt()
