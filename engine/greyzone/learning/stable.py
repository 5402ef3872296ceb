"""Stable learning (Zhang et al., CVPR 2021; Yang and Zhong, 2024): weights on cases that make their features
nearly independent, which weakens the shortcuts that a site offers."""

import math

import torch
from torch import Tensor

FOURIER_FEATURES = 5
_STEPS, _LEARNING_RATE = 20, 0.1


def fourier_features(features: Tensor, count: int = FOURIER_FEATURES) -> Tensor:
    """(cases, features) to (cases, features, count), with fresh random frequencies."""
    standard = (features - features.mean(0)) / (features.std(0) + 1e-6)
    frequencies = torch.randn(features.shape[1], count, device=features.device)
    return math.sqrt(2) * torch.cos(standard[..., None] * frequencies + 2 * math.pi * torch.rand_like(frequencies))


def dependence(expanded: Tensor, shares: Tensor, *, normalised: bool = False) -> Tensor:
    """The squared weighted cross-covariance, summed over pairs of features. `shares` sums to 1."""
    # The paper weights before the transform, which would rescale values rather than reweight cases.
    scaled = (expanded - torch.tensordot(shares, expanded, 1)) * shares.sqrt()[:, None, None]
    if normalised:
        # Plain covariance also falls when the weight merely gathers on similar cases.
        scaled = scaled / (scaled.square().sum(0) + 1e-4).sqrt()
    flat = scaled.flatten(1)
    within = torch.einsum("nik,nil->ikl", scaled, scaled)
    return ((flat @ flat.T).square().sum() - within.square().sum()) / 2


def decorrelating_weights(expanded: Tensor, *, evenness: float = 0.1, normalised: bool = True) -> Tensor:
    """Positive weights that sum to the number of cases. Raise `evenness` (η) if too few cases keep any weight."""
    expanded, count = expanded.detach().float(), len(expanded)
    logits = torch.zeros(count, device=expanded.device, requires_grad=True)
    optimiser = torch.optim.Adam([logits], _LEARNING_RATE)
    uniform = dependence(expanded, logits.detach().softmax(0), normalised=normalised) + 1e-12
    with torch.enable_grad():
        for _ in range(_STEPS):
            shares = logits.softmax(0)
            loss = (
                dependence(expanded, shares, normalised=normalised) / uniform
                + evenness * (count * shares - 1).square().mean()
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return count * logits.detach().softmax(0)
