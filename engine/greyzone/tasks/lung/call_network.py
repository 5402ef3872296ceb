"""The network behind the lung call: a three-slice CNN joined to shape and density figures."""

from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional

from greyzone.learning.backbones import ImageNetResNet
from greyzone.learning.inference import group_effects
from greyzone.learning.scoring import Committee, Inputs, ScoreNetwork, Standardise
from greyzone.tasks.lung.features import GROUP_SIZES, describe
from greyzone.tasks.protocol import Explanation

RATED_ATTRIBUTES = ("subtlety", "calcification", "sphericity", "margin", "lobulation", "spiculation", "texture")
"""Outputs 2 onwards, after the score and the mean rating: the LIDC readers' other ratings."""
_FIGURES = sum(GROUP_SIZES.values())


class _Pretrained(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = ImageNetResNet()
        self.narrow = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(self.backbone.width, 32), nn.BatchNorm1d(32, affine=False)
        )

    def forward(self, patches: Tensor) -> Tensor:
        # Brings the slices to about the mean and spread of the photographs that it first learned from.
        return self.narrow(self.backbone((patches - 0.8) * 1.5)[-1].mean((2, 3)))


def _compact() -> nn.Module:
    layers = (_layer(6, 16, stride=1), _layer(16, 32, stride=2), _layer(32, 32, stride=2), _layer(32, 64, stride=2))
    pooled = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 16), nn.BatchNorm1d(16, affine=False))
    return nn.Sequential(*chain(*layers), *pooled)


class NoduleNetwork(ScoreNetwork):
    """The bundled "resnet" starts from published weights. The "compact" one is for training from nothing."""

    def __init__(self, architecture: str = "compact") -> None:
        super().__init__()
        self.standardise = Standardise(_FIGURES)
        self.appearance, seen = (_Pretrained(), 32) if architecture == "resnet" else (_compact(), 16)
        self.head = Committee(_FIGURES + seen, 2 + len(RATED_ATTRIBUTES), hidden=64, members=8, dropout=0.15)

    def prepare(self, inputs: Inputs) -> None:
        self.standardise.fit(inputs["figures"])

    def augment(self, inputs: Inputs) -> Inputs:
        patches = inputs["patch"]
        angle, mirror, zoom, x, y, swap = torch.rand(6, len(patches), device=patches.device)
        cos, sin = (0.9 + 0.2 * zoom) * torch.stack([(angle * 2 * torch.pi).cos(), (angle * 2 * torch.pi).sin()])
        side = (mirror > 0.5) * 2 - 1
        turns = torch.stack([cos * side, -sin, (x - 0.5) / 8, sin * side, cos, (y - 0.5) / 8], dim=1).view(-1, 2, 3)
        upside_down = patches.unflatten(1, (-1, 3)).flip(2).flatten(1, 2)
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
    effects = group_effects(network, inputs, [*GROUP_SIZES.values(), network.head.weights[0].shape[1] - _FIGURES])
    return Explanation.of([*describe(inputs["figures"][0].numpy()), "its texture"], effects)


def _layer(channels: int, width: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, 3, stride, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
