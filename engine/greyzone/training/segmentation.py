"""The training loop of the outlining networks."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from greyzone.imaging.geometry import Array
from greyzone.models.device import best_device, mixed_precision
from greyzone.models.weights import save_weights

_STEPS_PER_CHECKPOINT = 250
_log = logging.getLogger(__name__)


def fit_outliner(
    network: nn.Module,
    draw_case: Callable[[], Sequence[Array]],
    loss_of: Callable[..., Tensor],
    *,
    steps: int,
    batch_size: int,
    checkpoint: Path,
    learning_rate: float = 5e-3,
) -> None:
    """`draw_case` gives an input and its targets; `loss_of` takes the outputs, the inputs and those targets."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last_3d).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=steps, pct_start=0.08)
    total = torch.zeros((), device=device)
    for step in range(1, steps + 1):
        cases = [draw_case() for _ in range(batch_size)]
        inputs, *targets = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*cases, strict=True))
        with mixed_precision(device):
            outputs = network(inputs.contiguous(memory_format=torch.channels_last_3d))
        loss = loss_of(outputs.float(), inputs, *targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        total += loss.detach()
        if step % _STEPS_PER_CHECKPOINT == 0:
            _log.info("step %d of %d: loss %.4f", step, steps, total / _STEPS_PER_CHECKPOINT)
            total.zero_()
            save_weights(network, checkpoint)
