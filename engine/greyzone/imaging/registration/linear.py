"""Shift, rigid and affine registration. Each gives a 4×4 matrix from fixed to moving LPS millimetres."""

from typing import Literal

import numpy as np
import torch
from scipy import fft

from greyzone.imaging.geometry import Array
from greyzone.imaging.registration.levels import Comparison
from greyzone.imaging.volume import Volume

_LEAST_OVERLAP = 0.35


def best_shift(fixed: Volume, moving: Volume) -> Array:
    """Tries every whole-voxel shift between two `coarse` volumes, so it needs no start and no shared coverage."""
    shape = [fft.next_fast_len(a + b) for a, b in zip(fixed.geometry.shape, moving.geometry.shape, strict=True)]
    ours, theirs = ([fft.rfftn(v.voxels.astype(float) ** power, shape) for power in range(3)] for v in (fixed, moving))

    def summed(own_power: int, other_power: int) -> Array:
        return fft.irfftn(ours[own_power].conj() * theirs[other_power], shape)

    count, own, other = summed(0, 0).clip(1), summed(1, 0), summed(0, 1)
    spreads = (summed(2, 0) - own**2 / count).clip(1) * (summed(0, 2) - other**2 / count).clip(1)
    share = count / count.max()
    # Small overlaps correlate well by chance, so they must win by a margin.
    quality = np.where(share > _LEAST_OVERLAP, (summed(1, 1) - own * other / count) / np.sqrt(spreads) * share**0.1, -1)
    peak = np.array(np.unravel_index(quality.argmax(), shape))
    shift = np.eye(4)
    shift[:3, 3] = moving.geometry.to_lps(np.where(peak < moving.geometry.shape, peak, peak - shape))
    shift[:3, 3] -= fixed.geometry.origin_lps_mm
    return shift


def refine_linear(
    comparison: Comparison,
    starts: Array,
    freedom: Literal["rigid", "similarity", "affine"],
    *,
    steps: int,
    step_mm: float,
) -> tuple[Array, Array]:
    """Improves each of the (n, 4, 4) `starts` on its own. Returns the matrices and their correlations."""
    centre = comparison.points_lps_mm.mean(0)
    offsets = comparison.points_lps_mm - centre
    radius_mm = offsets.square().sum(1).mean().sqrt()
    start = torch.tensor(starts, dtype=torch.float32)
    start_centre = start[:, :3, :3] @ centre + start[:, :3, 3]
    # All the parameters are in millimetres of movement at a typical point, so that one step size suits them.
    shift_mm, turn_mm, strain_mm = (
        torch.zeros(len(start), *size, requires_grad=True) for size in ((3,), (3, 3), (3, 3))
    )

    def matrices() -> tuple[torch.Tensor, torch.Tensor]:
        change = (turn_mm - turn_mm.mT) / 2
        if freedom == "affine":
            change = change + (strain_mm + strain_mm.mT) / 2
        elif freedom == "similarity":
            change = change + strain_mm[:, :1, :1] * torch.eye(3)
        return start[:, :3, :3] @ torch.linalg.matrix_exp(change / radius_mm), start_centre + shift_mm

    optimiser = torch.optim.Adam([shift_mm, turn_mm, strain_mm], step_mm, betas=(0.7, 0.95))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        linear, landing = matrices()
        correlations = comparison.correlation(offsets @ linear.mT + landing[:, None])
        optimiser.zero_grad()
        (-correlations.sum()).backward()
        optimiser.step()
        schedule.step()
    linear, landing = (part.detach() for part in matrices())
    found = np.tile(np.eye(4), (len(start), 1, 1))
    found[:, :3, :3], found[:, :3, 3] = linear, landing - linear @ centre
    return found, correlations.detach().numpy()


def nearest_rotation(linear: Array) -> Array:
    left, _, right = np.linalg.svd(linear)
    return left @ right
