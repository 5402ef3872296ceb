"""Outlines one hippocampus. The network knows only left ones, so the right is shown to it mirrored."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.parts import largest_part
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from greyzone.learning.inference import inferring
from greyzone.learning.unet import UNet

MEMBERS = 2
WINDOW_SHAPE = (40, 56, 32)
WINDOW_TIP_DEGREES = 12.0
"""How far the training crops' forward axis is tipped down from the template's."""
_TURNS_DEGREES = np.array([[0, 0, 0], [6, 4, 0], [-6, 0, 4], [0, -4, -4], [3, -4, 4], [-3, 4, -4]])
_CENTRING_PASSES = 2
_INSIDE_ABOVE = 0.45
"""Chosen for Dice on validation patients."""


class Team(nn.ModuleList):
    """Separately trained networks that share out the views, so that their errors average out at no cost in time."""

    def forward(self, views: Tensor) -> Tensor:
        shares = zip(self, views.tensor_split(len(self)), strict=True)
        return torch.cat([member(share) for member, share in shares if len(share)])


def build_member() -> nn.Module:
    return UNet(channels=1, outputs=1, widths=(16, 32, 48, 64))


def build_network() -> nn.Module:
    return Team(build_member() for _ in range(MEMBERS))


def normalised(values: Array) -> Array:
    """MRI has no absolute scale, so each window is scaled by its own grey and white matter."""
    middle, bright = np.quantile(values[::2, ::2, ::2], [0.5, 0.92])
    return ((values - middle) / max(bright - middle, 1e-6) / 2).clip(-4, 3).astype(np.float32)


def outline_hippocampus(volume: Volume, window: Geometry, grid: Geometry, network: nn.Module) -> Array:
    """A mask on `grid`. `window` need only be near it, with true millimetres."""
    centre = window.centre_lps_mm
    for _ in range(_CENTRING_PASSES):
        window = Geometry.centred(WINDOW_SHAPE, centre, window.steps_lps_mm)
        if (found := largest_part(_likelihoods(volume, [window], network)[0] > 0.5)).any():
            centre = Volume(found, window).nonzero_middle_lps_mm()
    # The mean of several slightly turned views hardly depends on how the head lay in the scanner.
    turns = Rotation.from_euler("xyz", _TURNS_DEGREES, degrees=True).as_matrix()
    views = [Geometry.centred(WINDOW_SHAPE, centre, turn @ window.steps_lps_mm) for turn in turns]
    likelihoods = zip(_likelihoods(volume, views, network), views, strict=True)
    inside = np.mean([resample(likelihood, view, grid, outside=0) for likelihood, view in likelihoods], axis=0)
    return largest_part(inside > _INSIDE_ABOVE)


def _likelihoods(volume: Volume, windows: list[Geometry], network: nn.Module) -> Array:
    inputs = np.stack([normalised(resample(volume.voxels, volume.geometry, window)) for window in windows])
    with inferring(network) as device:
        batch = torch.from_numpy(inputs)[:, None].to(device)
        return network(batch.contiguous(memory_format=torch.channels_last_3d))[:, 0].sigmoid().cpu().numpy()
