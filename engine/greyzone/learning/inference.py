"""Runs a network wherever it lives, in full precision, so that every device gives the same calls."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def inferring(network: nn.Module) -> Iterator[torch.device]:
    # cuDNN's default, TF32, keeps ten bits of each input, which can move a score across a cut-off.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield next(network.parameters()).device
