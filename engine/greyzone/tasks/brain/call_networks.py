"""The two brain calls: the bundled one on volumes, and the paper's 3D network on the hippocampal regions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from greyzone.domain.errors import NoCall
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.learning.inference import group_effects, scores_of
from greyzone.learning.scoring import Committee, Inputs, ScoreNetwork, Standardise
from greyzone.tasks.brain import LEFT, SIDES
from greyzone.tasks.brain.outliner import normalised
from greyzone.tasks.protocol import Explanation
from greyzone.tasks.sample import Sample

VOLUME_ERROR = 0.10
"""How far a calibrated volume may well be off: one standard deviation of the calibration."""
_REGION_SHAPE, _REGION_VOXEL_MM = (20, 32, 20), 1.6
_FIGURE_WORDS = (
    # For a figure below the average, then above it
    ("small hippocampi for the head", "large hippocampi for the head"),
    ("younger age", "older age"),
    ("male sex", "female sex"),
)


class VolumeNetwork(ScoreNetwork):
    """Linear, since 188 people support no more."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(len(_FIGURE_WORDS))
        self.head = Committee(len(_FIGURE_WORDS), 1, hidden=0, members=1, dropout=0.0)

    def prepare(self, inputs: Inputs) -> None:
        self.standardise.fit(inputs["figures"])

    def encode(self, inputs: Inputs) -> Tensor:
        return self.standardise(inputs["figures"])


class RegionNetwork(ScoreNetwork):
    """One 3D encoder for both sides, the right mirrored."""

    def __init__(self, widths: tuple[int, ...] = (8, 16, 32)) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, width in zip((1, *widths), widths, strict=False):
            layers += [
                nn.Conv3d(before, width, 3, padding=1, bias=False),
                nn.BatchNorm3d(width),
                nn.ReLU(),
                nn.AvgPool3d(2),
            ]
        self.side = nn.Sequential(
            *layers, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.BatchNorm1d(widths[-1], affine=False)
        )
        self.head = Committee(widths[-1], 1, hidden=16, members=4, dropout=0.1)

    def augment(self, inputs: Inputs) -> Inputs:
        regions = inputs["regions"]
        # Small turns and shifts only: scaling would change the very size that matters.
        turn, shift = torch.randn(2, len(regions), 3, 3, device=regions.device) * 0.04
        motion = torch.cat([torch.eye(3, device=regions.device) + turn - turn.mT, shift[..., :1]], dim=2)
        grid = functional.affine_grid(motion, list(regions.shape), align_corners=False)
        return {"regions": functional.grid_sample(regions, grid, padding_mode="border", align_corners=False)}

    def encode(self, inputs: Inputs) -> Tensor:
        sides = inputs["regions"].flatten(0, 1)[:, None].contiguous(memory_format=torch.channels_last_3d)
        return self.side(sides).unflatten(0, (-1, len(SIDES))).mean(1)


def region_inputs(sample: Sample) -> Array:
    if not sample.has_image:
        raise NoCall("This model reads the scan, and the case has only volumes.")
    grid, regions = sample.image.geometry, []
    for label in SIDES:
        steps = (
            grid.steps_lps_mm
            * (np.array([1, 1, 1 if label == LEFT else -1]) * _REGION_VOXEL_MM / grid.spacing_mm)[:, None]
        )
        box = Geometry.centred(_REGION_SHAPE, Volume(sample.mask == label, grid).nonzero_middle_lps_mm(), steps)
        regions.append(normalised(resample(sample.image.voxels, grid, box)))
    return np.stack(regions)


def explain(network: ScoreNetwork, inputs: Inputs) -> Explanation:
    if not isinstance(network, VolumeNetwork):
        return Explanation(())
    figures = inputs["figures"]
    above = (figures[0] > network.standardise.mean.cpu()).tolist()
    effects = group_effects(network, inputs, [1] * len(_FIGURE_WORDS))
    error = torch.tensor([[1 + sign * VOLUME_ERROR, 1, 1] for sign in (-1, 1)])
    low, high = sorted(scores_of(network, {"figures": figures * error}).tolist())
    return Explanation.of([words[side] for words, side in zip(_FIGURE_WORDS, above, strict=True)], effects, (low, high))
