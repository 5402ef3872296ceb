"""The compact network behind the lung call: a three-slice CNN joined to shape and density figures."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from greyzone.learning.inference import group_effects
from greyzone.learning.scoring import Committee, Inputs, ScoreNetwork, Standardise
from greyzone.tasks.lung.features import GROUP_SIZES, describe
from greyzone.tasks.protocol import Explanation

RATED_ATTRIBUTES = ("subtlety", "calcification", "sphericity", "margin", "lobulation", "spiculation", "texture")
"""Outputs 2 onwards, after the score and the mean rating: the LIDC readers' other ratings."""
_FIGURES = sum(GROUP_SIZES.values())
_APPEARANCE = 16


class NoduleNetwork(ScoreNetwork):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.standardise = Standardise(_FIGURES)
        self.appearance = nn.Sequential(
            *_layer(6, width, stride=1),
            *_layer(width, 2 * width, stride=2),
            *_layer(2 * width, 2 * width, stride=2),
            *_layer(2 * width, 4 * width, stride=2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(4 * width, _APPEARANCE),
            nn.BatchNorm1d(_APPEARANCE, affine=False),
        )
        self.head = Committee(_FIGURES + _APPEARANCE, 2 + len(RATED_ATTRIBUTES), hidden=64, members=8, dropout=0.15)

    def prepare(self, inputs: Inputs) -> None:
        self.standardise.fit(inputs["figures"])

    def augment(self, inputs: Inputs) -> Inputs:
        patches = inputs["patch"]
        angle, mirror, zoom, x, y, swap = torch.rand(6, len(patches), device=patches.device)
        cos, sin = (0.9 + 0.2 * zoom) * torch.stack([(angle * 2 * torch.pi).cos(), (angle * 2 * torch.pi).sin()])
        side = (mirror > 0.5) * 2 - 1
        turns = torch.stack([cos * side, -sin, (x - 0.5) / 8, sin * side, cos, (y - 0.5) / 8], dim=1).view(-1, 2, 3)
        upside_down = patches.unflatten(1, (2, 3)).flip(2).flatten(1, 2)
        patches = torch.where(swap[:, None, None, None] > 0.5, patches, upside_down)
        grid = functional.affine_grid(turns, list(patches.shape), align_corners=False)
        return {**inputs, "patch": functional.grid_sample(patches, grid, align_corners=False)}

    def encode(self, inputs: Inputs) -> Tensor:
        patches = inputs["patch"]
        # A nodule has no upright, so scoring averages over its quarter turns.
        views = patches if self.training else torch.cat([patches.rot90(turn, (2, 3)) for turn in range(4)])
        seen = self.appearance(views.contiguous(memory_format=torch.channels_last))
        return torch.cat([self.standardise(inputs["figures"]), seen.unflatten(0, (-1, len(patches))).mean(0)], dim=1)


def explain(network: ScoreNetwork, inputs: Inputs) -> Explanation:
    """What moved the score from that of an average nodule, in words that are true of this one."""
    effects = group_effects(network, inputs, [*GROUP_SIZES.values(), _APPEARANCE])
    return Explanation.of([*describe(inputs["figures"][0].numpy()), "its texture"], effects)


def _layer(channels: int, width: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, 3, stride, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
