"""A synthetic chest at two visits, for the demo and for tests. It is no one's anatomy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from greyzone.domain.marks import Mark, Point
from greyzone.domain.scans import Identity
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.volume import Volume
from greyzone.tasks.protocol import DemoScan

_LUNG_HU, _VESSEL_HU, _NOISE_HU = -860.0, 30.0, 14.0
_VESSEL_GENERATIONS = 7
_VESSEL_CLEARANCE_MM = 4.0


@dataclass(frozen=True, slots=True)
class PhantomNodule:
    centre_lps_mm: Point
    diameter_mm: float
    hu: float = 30.0
    lobulation: float = 0.0


def chest(
    nodules: Sequence[PhantomNodule], *, shift_mm: Point = (0, 0, 0), breath: float = 1.0, seed: int = 0
) -> Volume:
    """`breath` stretches the lungs from head to foot. `position` gives where that and the shift put a point."""
    grid = Geometry.centred((150, 240, 320), (0, 0, 0), np.diag([1.5, 1.0, 1.0])[:, ::-1])
    z, y, x = (
        (first + step * index - shift).astype(np.float32)
        for index, first, step, shift in zip(
            np.indices(grid.shape, sparse=True), grid.origin_lps_mm[::-1], grid.spacing_mm, shift_mm[::-1], strict=True
        )
    )
    z = z / np.float32(breath)
    body = (np.abs(x) / 150) ** 2.6 + (np.abs(y) / 105) ** 2.6
    hu = np.broadcast_to(np.select([body < 0.8, body < 1], [45, -100], -1000), grid.shape).astype(np.float32)
    side = np.abs(x) - 68
    lung = (np.abs(side) / 54) ** 2.4 + (np.abs(y - 2) / 74) ** 2.4 + (np.abs(z + 10) / 108) ** 3
    lungs = (lung < 1) & (((x - 22) / 52) ** 2 + ((y + 28) / 44) ** 2 + ((z + 40) / 55) ** 2 > 1)
    lungs &= z > -100 + 28 * np.exp(-(side**2 + y**2) / 60**2)
    hu[(lung > 1.25) & (lung < 1.6) & (side > -15) & (body < 0.8) & (np.sin((z - y / 3) / 4) > 0.55)] = 600
    hu[np.broadcast_to(x**2 + (y - 58) ** 2 < 17**2, grid.shape)] = 320
    hu[(x**2 + (y + 5) ** 2 < 8**2) & (z > 35)] = -1000
    inside = np.full(grid.shape, _LUNG_HU, np.float32)
    for centre, radius_mm in _vessel_beads():
        clear = (
            np.linalg.norm(centre - n.centre_lps_mm) > n.diameter_mm / 2 + radius_mm + _VESSEL_CLEARANCE_MM
            for n in nodules
        )
        if all(clear):
            _stamp(inside, grid, PhantomNodule(position(tuple(centre), shift_mm, breath), 2 * radius_mm, _VESSEL_HU))
    for nodule in nodules:
        centre_mm = position(nodule.centre_lps_mm, shift_mm, breath)
        _stamp(inside, grid, PhantomNodule(centre_mm, nodule.diameter_mm, nodule.hu, nodule.lobulation))
    hu[lungs] = inside[lungs]
    hu += np.random.default_rng(seed).standard_normal(grid.shape, np.float32) * (2.5 * _NOISE_HU)
    return Volume(np.rint(ndimage.gaussian_filter(hu, (0.3, 0.65, 0.65), truncate=2.5)).astype(np.int16), grid)


def position(point_lps_mm: Point, shift_mm: Point, breath: float) -> Point:
    x, y, z = point_lps_mm
    return x + shift_mm[0], y + shift_mm[1], z * breath + shift_mm[2]


def _vessel_beads() -> Iterator[tuple[Array, float]]:
    random = np.random.default_rng(1)
    aims = [(1, 0.1, 1.4), (1, -0.9, 0.1), (1, 0.9, 0.2), (0.8, 0.6, -1.3)]
    branches = [(np.array([30.0 * side, 4, 5]), np.multiply(aim, (side, 1, 1)), 0) for side in (-1, 1) for aim in aims]
    while branches:
        start, aim, generation = branches.pop()
        radius_mm, length_mm = 3.6 * 0.75**generation, 27 * 0.86**generation
        aim = aim / np.linalg.norm(aim)
        yield from ((start + aim * along, radius_mm) for along in np.arange(0, length_mm, max(radius_mm * 0.7, 1.0)))
        if generation + 1 < _VESSEL_GENERATIONS:
            fork = np.cross(aim, random.standard_normal(3))
            fork *= 0.6 / np.linalg.norm(fork)
            branches += [(start + aim * length_mm, aim + way * fork, generation + 1) for way in (-1, 1)]


def _stamp(hu: Array, grid: Geometry, ball: PhantomNodule) -> None:
    index = grid.to_index(ball.centre_lps_mm)
    box = grid.box_around(index, index, ball.diameter_mm * (0.5 + ball.lobulation) + 0.5)
    z, y, x = ((axis - at) * step for axis, at, step in zip(np.ogrid[box], index, grid.spacing_mm, strict=True))
    away_mm = np.sqrt(x**2 + y**2 + z**2)
    radius_mm = ball.diameter_mm / 2
    if ball.lobulation:
        radius_mm = radius_mm * (
            1 + ball.lobulation * np.sin(5 * np.arctan2(y, x) + 3 * z / radius_mm) * np.hypot(x, y) / (away_mm + 1e-6)
        )
    filled = ((radius_mm - away_mm) / 1.2 + 0.5).clip(0, 1)
    np.maximum(hu[box], _LUNG_HU + (ball.hu - _LUNG_HU) * filled, out=hu[box])


def demo_visits() -> list[DemoScan]:
    """One nodule grows, one stays as it is, and one is calcified."""
    growing: Point = (-82.0, -18.0, 42.0)
    steady = [PhantomNodule((84.0, 38.0, -18.0), 6.6), PhantomNodule((-70.0, 44.0, -38.0), 5.5, hu=1100)]
    before = chest([PhantomNodule(growing, 11, lobulation=0.1), *steady], shift_mm=(4, -3, 7), breath=0.96, seed=1)
    now = [PhantomNodule(growing, 16, lobulation=0.16), *steady]

    def identity(date: str, age_years: float) -> Identity:
        return Identity("DEMO-CHEST", "Synthetic chest phantom", "", "F", age_years, "", date, "Chest CT")

    answers = {"setting": "lung-rads", "family_history": "no", "emphysema": "no"}
    return [
        DemoScan(before, identity("2025-03-10", 63)),
        DemoScan(chest(now, seed=2), identity("2026-03-02", 64), tuple(Mark(n.centre_lps_mm) for n in now), answers),
    ]
