"""The ordinal heads that UDM is compared with. Each gives log p of negative, unsure and positive."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus


def poisson_log_probabilities(scores: Tensor, temperature: float | Tensor = 1.0) -> Tensor:
    """Beckham and Pal's unimodal head."""
    rate = softplus(scores)[..., None] + 1e-6
    counts = torch.arange(3, dtype=scores.dtype, device=scores.device)
    return ((counts * rate.log() - rate - torch.lgamma(counts + 1)) / temperature).log_softmax(-1)


def stick_breaking_log_probabilities(logits: Tensor) -> Tensor:
    """Liu et al.'s neuron stick-breaking head (NSB), from two logits on the last axis."""
    first, second = logits.unbind(-1)
    rest = logsigmoid(-first)
    return torch.stack([logsigmoid(first), rest + logsigmoid(second), rest + logsigmoid(-second)], dim=-1)
