"""A generated cohort of nodules at three yearly visits, in the distillation paper's seven classes.

It is no one's anatomy. The classes follow the Canadian LU-RADS, not the ACR's Lung-RADS, and carry no advice.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from greyzone.experiments.lesions import SIDE, VISITS, Scans
from greyzone.imaging.geometry import Array

_PIXEL_MM, _NOISE = 0.7, 0.12
_RESOLVING_SHARE = 0.15


@dataclass(frozen=True, slots=True)
class _Kind:
    share: int
    """As in the paper's NLST cases."""
    diameter_mm: tuple[float, float]
    density: tuple[float, float]
    """Soft tissue is 1."""
    edge_mm: float
    spikes: float
    yearly_growth: float


_KINDS = {
    "1, no nodule": _Kind(5, (1, 2), (0, 0), 0.5, 0, 1),
    "2, benign": _Kind(20, (3, 7), (1.0, 1.8), 0.5, 0, 1),
    "3S, small": _Kind(12, (5, 9), (0.4, 1.1), 0.7, 0.05, 1.03),
    "3L, inflammatory": _Kind(22, (11, 22), (0.4, 0.9), 1.9, 0.12, 0.93),
    "4A, solid": _Kind(3, (10, 25), (0.9, 1.1), 0.6, 0.05, 1.02),
    "4B, subsolid": _Kind(4, (11, 20), (0.3, 0.5), 1.0, 0.06, 1.05),
    "4C, unimproved": _Kind(14, (10, 20), (0.8, 1.1), 0.8, 0.2, 1.12),
}
_BENIGN, _INFLAMMATORY = 1, 3


def generate(complete: int, single: int) -> Scans:
    """`complete` lesions have every visit, and `single` ones a single follow-up. Each is one patient's."""
    random, kinds = np.random.default_rng(0), list(_KINDS.values())
    shares = np.array([kind.share for kind in kinds])
    patches, labels, patients, visits = list[Array](), [], [], np.full((complete + single, VISITS), -1)
    for lesion, place in enumerate(random.choice(len(kinds), len(visits), p=shares / shares.sum())):
        resolves = place == _INFLAMMATORY and random.random() < _RESOLVING_SHARE
        course = _course(kinds[place], resolves, random)
        for visit in range(VISITS) if lesion < complete else [random.integers(1, VISITS)]:
            visits[lesion, visit] = len(patches)
            patches.append(course[visit])
            labels.append((_BENIGN if resolves and visit else place) - 1)
            patients.append(lesion)
    return Scans(torch.tensor(np.stack(patches)).float(), np.array(labels), len(kinds), np.array(patients), visits)


def _course(kind: _Kind, resolves: bool, random: np.random.Generator) -> list[Array]:
    y, x = (np.indices((SIDE, SIDE)) - SIDE / 2) * _PIXEL_MM
    turns, offsets_mm, widths_mm = random.uniform((0, -20, 0.4), (np.pi, 20, 1.3), (4, 3)).T[..., None, None]
    vessels = np.exp(-(((x * np.cos(turns) + y * np.sin(turns) - offsets_mm) / widths_mm) ** 2)).max(axis=0)
    vessels *= (4 * ndimage.gaussian_filter(random.standard_normal(x.shape), 4) + 0.5).clip(0, 1)
    outline = 1 + kind.spikes * np.sin(random.integers(4, 9) * np.arctan2(y, x) + random.uniform(0, 2 * np.pi))
    away_mm = np.hypot(x * random.uniform(0.85, 1.15), y) / outline
    diameter_mm, density = random.uniform(*kind.diameter_mm), random.uniform(*kind.density)
    edge_mm, patches = kind.edge_mm * random.uniform(0.6, 1.4), []
    for visit in range(VISITS):
        radius_mm = diameter_mm / 2 * (0.3 if resolves and visit else kind.yearly_growth**visit)
        nodule = density * (1 + np.tanh((radius_mm - away_mm) / (2 * edge_mm))) / 2
        seen = ndimage.shift(np.maximum(vessels, nodule), random.normal(0, 0.7, 2), order=1, mode="nearest")
        patches.append(seen * random.uniform(0.85, 1.15) + random.normal(0, _NOISE, x.shape))
    return patches
