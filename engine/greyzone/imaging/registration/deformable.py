"""A smooth displacement field on top of a linear registration."""

import numpy as np
import torch

from greyzone.imaging.alignment import Alignment
from greyzone.imaging.geometry import Geometry, transform
from greyzone.imaging.registration.levels import Comparison, Sampler


def refine_deformable(
    comparison: Comparison, start: Alignment, *, node_mm: float, stiffness: float, steps: int, step_mm: float
) -> Alignment:
    """Maximises correlation less `stiffness` times the mean squared gradient of the displacement."""
    points = comparison.points_lps_mm
    low, high = points.min(0).values.numpy(), points.max(0).values.numpy()
    grid = Geometry.centred((high - low)[::-1] // node_mm + 2, (low + high) / 2, np.eye(3)[::-1] * node_mm)
    nodes = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    known_mm = np.moveaxis(start.map(nodes) - transform(start.affine, nodes), -1, 0)
    field_mm = torch.tensor(known_mm, dtype=torch.float32).contiguous().requires_grad_()
    sampler = Sampler(grid)
    unit, linear = sampler.unit(points), torch.tensor(transform(start.affine, points.numpy()), dtype=torch.float32)
    optimiser = torch.optim.Adam([field_mm], step_mm, betas=(0.8, 0.99), eps=1e-12)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps, eta_min=step_mm / 10)
    for _ in range(steps):
        correlation = comparison.correlation(linear + sampler.read(field_mm, unit))
        roughness = torch.stack([field_mm.diff(dim=axis).square().mean() for axis in (1, 2, 3)]).sum() / node_mm**2
        optimiser.zero_grad()
        (stiffness * roughness - correlation).backward()
        optimiser.step()
        schedule.step()
    return Alignment(start.affine, field_mm.detach().movedim(0, -1).contiguous().numpy(), grid, correlation.item())


def folded_share(alignment: Alignment) -> float:
    """The share of the field's nodes where the map turns inside out."""
    by_index = np.stack([np.gradient(alignment.displacement_mm, axis=axis) for axis in range(3)], axis=-1)
    return float((np.linalg.det(alignment.affine[:3, :3] + by_index @ alignment.grid.inverse[:3, :3]) <= 0).mean())
