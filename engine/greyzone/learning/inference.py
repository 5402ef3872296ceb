"""Runs a network wherever it lives, in full precision, so that every device gives the same calls."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from greyzone.learning.metrics import Array
from greyzone.learning.scoring import Inputs, ScoreNetwork

_PATH_STEPS = 8
_CASES_AT_ONCE = 64


@contextmanager
def inferring(network: nn.Module) -> Iterator[torch.device]:
    # cuDNN's default, TF32, keeps ten bits of each input, which can move a score across a cut-off.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield next(network.parameters()).device


def encoded(network: ScoreNetwork, inputs: Inputs) -> torch.Tensor:
    """Every case's features, on the network's device. Inputs may carry them already."""
    with inferring(network) as device:
        if "features" in inputs:
            return inputs["features"].to(device)
        batches = zip(*(values.split(_CASES_AT_ONCE) for values in inputs.values()), strict=True)
        return torch.cat(
            [
                network.encode({name: part.to(device) for name, part in zip(inputs, batch, strict=True)})
                for batch in batches
            ]
        )


def outputs_of(network: ScoreNetwork, inputs: Inputs) -> torch.Tensor:
    """(cases, outputs): the mean of the committee."""
    with inferring(network):
        return network.head(encoded(network, inputs)).mean(0)


def scores_of(network: ScoreNetwork, inputs: Inputs) -> Array:
    return outputs_of(network, inputs)[:, 0].cpu().numpy().astype(np.float64)


def group_effects(network: ScoreNetwork, inputs: Inputs, group_sizes: Sequence[int]) -> list[float]:
    """How far each run of encoded features moves one case's score from that of an average case.

    These are integrated gradients along the straight path from the training mean, which is zero.
    """
    features = encoded(network, inputs)
    shares = (torch.arange(_PATH_STEPS, device=features.device)[:, None] + 0.5) / _PATH_STEPS
    path = (shares * features).requires_grad_()
    (slopes,) = torch.autograd.grad(network.head(path)[..., 0].mean(0).sum(), path)
    return [float(group.sum()) for group in (slopes.mean(0) * features[0]).split(list(group_sizes))]
