"""Runs a network wherever it lives, in full precision, so that every device gives the same calls."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from greyzone.learning.metrics import Array
from greyzone.learning.scoring import Inputs, ScoreNetwork

_PATH_STEPS = 8


@contextmanager
def inferring(network: nn.Module) -> Iterator[torch.device]:
    # cuDNN's default, TF32, keeps ten bits of each input, which can move a score across a cut-off.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield next(network.parameters()).device


def scores_of(network: ScoreNetwork, inputs: Inputs) -> Array:
    with inferring(network) as device:
        outputs = network({name: values.to(device) for name, values in inputs.items()})
    return outputs[..., 0].mean(0).cpu().numpy().astype(np.float64)


def group_effects(network: ScoreNetwork, inputs: Inputs, group_sizes: Sequence[int]) -> list[float]:
    """How far each run of encoded features moves one case's score from that of an average case.

    These are integrated gradients along the straight path from the training mean, which is zero.
    """
    device = next(network.parameters()).device
    with torch.no_grad():
        features = network.encode({name: values.to(device) for name, values in inputs.items()})
    shares = (torch.arange(_PATH_STEPS, device=device)[:, None] + 0.5) / _PATH_STEPS
    path = (shares * features).requires_grad_()
    (slopes,) = torch.autograd.grad(network.head(path)[..., 0].mean(0).sum(), path)
    return [float(group.sum()) for group in (slopes.mean(0) * features[0]).split(list(group_sizes))]
