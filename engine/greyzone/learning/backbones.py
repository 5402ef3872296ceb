"""Published backbones. Each gives `width` features. The two 3D ones need a GPU to train in useful time."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class DenseNet3d(nn.Sequential):
    """For UDM, on 48³ cubes. The paper gives no growth rate, so it is DenseNet-121's."""

    def __init__(self, blocks: Sequence[int] = (6, 12, 24), growth: int = 32) -> None:
        width = 2 * growth
        layers = [nn.Conv3d(1, growth, 3, stride=2, padding=1, bias=False), _activated(growth, width, 3)]
        for index, count in enumerate(blocks):
            if index:
                layers += [_activated(width, width // 2, 1), nn.AvgPool3d(2)]
                width //= 2
            layers += [_DenseLayer(width + growth * layer, growth) for layer in range(count)]
            width += growth * count
        super().__init__(*layers, nn.BatchNorm3d(width), nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten())
        self.width = width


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


class FiveStageCnn(nn.Sequential):
    """For stable learning. Maps (batch, 1, 64, 64, 64) to (batch, 512)."""

    width = 512

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise((1, 32, 64, 128, 256, self.width)):
            size = 3 if layers else 7
            for channels in (before, after):
                layers += [nn.Conv3d(channels, after, size, padding="same"), nn.ReLU()]
            layers.append(nn.MaxPool3d(2))
        super().__init__(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten())


class ResNet(nn.Module):
    """For distillation, on grey patches. The defaults are the paper's. Gives each group's activation."""

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 128), blocks: int = 2, stem_stride: int = 1) -> None:
        super().__init__()
        self.width = widths[-1]
        self.stem = nn.Sequential(*_normalised(1, widths[0], 3, stem_stride), nn.ReLU())
        self.groups = nn.ModuleList(
            nn.Sequential(
                _BasicBlock(before, width, 2 if index else 1),
                *(_BasicBlock(width, width, 1) for _ in range(blocks - 1)),
            )
            for index, (before, width) in enumerate(pairwise((widths[0], *widths)))
        )

    def forward(self, patches: Tensor) -> list[Tensor]:
        activations = [self.stem(patches.contiguous(memory_format=torch.channels_last))]
        for group in self.groups:
            activations.append(group(activations[-1]))
        return activations[1:]


class ImageNetResNet(ResNet):
    """The first three groups of ResNet-18, on three channels."""

    def __init__(self) -> None:
        super().__init__((64, 128, 256))
        self.stem = nn.Sequential(*_normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))

    def load_published(self, weights: Mapping[str, Tensor]) -> None:
        """From a file with torchvision's names."""
        parts = {"change.0": "conv1", "change.1": "bn1", "change.3": "conv2", "change.4": "bn2", "keep": "downsample"}
        parts |= {"stem.0": "conv1", "stem.1": "bn1"} | {
            f"groups.{k}": f"layer{k + 1}" for k in range(len(self.groups))
        }
        pattern = "|".join(map(re.escape, parts))
        self.load_state_dict(
            {name: weights[re.sub(pattern, lambda own: parts[own[0]], name)] for name in self.state_dict()}
        )


class _BasicBlock(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            *_normalised(channels, width, 3, stride), nn.ReLU(), *_normalised(width, width, 3, 1)
        )
        self.keep = nn.Sequential(*_normalised(channels, width, 1, 1)) if stride > 1 else nn.Identity()
        self._stride = stride

    def forward(self, features: Tensor) -> Tensor:
        # A strided 1×1 convolution is the same, but its gradient overruns a buffer on few channels (oneDNN 6035).
        kept = self.keep(features[..., :: self._stride, :: self._stride])
        return (kept + self.change(features)).relu()


def _normalised(channels: int, width: int, size: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, size, stride, size // 2, bias=False), nn.BatchNorm2d(width)]
