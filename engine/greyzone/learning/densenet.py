"""The UDM paper's backbone: a 3D DenseNet on 48³ cubes. It needs a GPU to train in useful time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class DenseNet3d(nn.Sequential):
    """Maps (batch, 1, 48, 48, 48) to (batch, 1). The paper gives no growth rate, so it is DenseNet-121's."""

    def __init__(self, blocks: Sequence[int] = (6, 12, 24), growth: int = 32) -> None:
        width = 2 * growth
        layers = [nn.Conv3d(1, growth, 3, stride=2, padding=1, bias=False), _activated(growth, width, 3)]
        for index, count in enumerate(blocks):
            if index:
                layers += [_activated(width, width // 2, 1), nn.AvgPool3d(2)]
                width //= 2
            layers += [_DenseLayer(width + growth * layer, growth) for layer in range(count)]
            width += growth * count
        head = [nn.BatchNorm3d(width), nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(width, 1)]
        super().__init__(*layers, *head)


class _DenseLayer(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.grow = nn.Sequential(_activated(channels, 4 * growth, 1), _activated(4 * growth, growth, 3))

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, self.grow(features)], dim=1)


def _activated(channels: int, width: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm3d(channels), nn.ReLU(), nn.Conv3d(channels, width, size, padding="same", bias=False)
    )
