"""A small 3D U-Net."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


class UNet(nn.Module):
    """Maps (batch, channels, slices, rows, columns) to logits of the same size.

    Each side must be divisible by 2 for every level below the first. With `planar_top`, the first level works
    slice by slice and keeps every slice, which suits scans whose slices are thicker than their pixels.
    """

    def __init__(self, channels: int, outputs: int, widths: Sequence[int], *, planar_top: bool = False) -> None:
        super().__init__()
        planar = [planar_top] + [False] * (len(widths) - 1)
        self._strides = [(1, 2, 2) if flat else (2, 2, 2) for flat in planar[:-1]]
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(before, width, flat), _convolution(width, width, flat))
            for (before, width), flat in zip(pairwise([channels, *widths]), planar, strict=True)
        )
        self.widen = nn.ModuleList(
            nn.ConvTranspose3d(below, width, stride, stride)
            for (width, below), stride in zip(pairwise(widths), self._strides, strict=True)
        )
        self.up = nn.ModuleList(
            _convolution(width, width, flat) for width, flat in zip(widths[:-1], planar, strict=False)
        )
        self.out = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.down[0](image)]
        for level, stride in enumerate(self._strides, start=1):
            levels.append(self.down[level](functional.max_pool3d(levels[-1], stride)))
        features = levels.pop()
        for level in reversed(range(len(levels))):
            features = self.up[level](self.widen[level](features) + levels[level])
        return self.out(features)


def _convolution(channels: int, width: int, planar: bool) -> nn.Module:
    depth = 1 if planar else 3
    return nn.Sequential(
        nn.Conv3d(channels, width, (depth, 3, 3), padding=(depth // 2, 1, 1), bias=False),
        nn.BatchNorm3d(width),
        nn.ReLU(inplace=True),
    )


def overlap_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice, one value for each case. `target` may be fractional."""
    logits, target = logits.flatten(1), target.flatten(1)
    inside = logits.sigmoid()
    overlap = (2 * (inside * target).sum(1) + 1) / (inside.square().sum(1) + target.square().sum(1) + 1)
    return 2 * functional.binary_cross_entropy_with_logits(logits, target, reduction="none").mean(1) + 1 - overlap
