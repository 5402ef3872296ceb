"""Multi-term knowledge distillation (Wei et al.): earlier visits guide later ones, and a meta-learned regulariser
stands in where a visit is missing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, Tensor]
OUTPUT_WEIGHT = 0.01
"""μ. It scales the output term, which is unbounded; the attention term is at most 2 for each group."""
BASELINE_WEIGHT = 0.1
"""λ. At the second follow-up, the nearer visit guides more than the baseline."""


@dataclass(frozen=True)
class View:
    """What a network made of one visit of each lesion."""

    logits: Tensor
    activations: Sequence[Tensor]
    """For each group of layers: (cases, channels, …)."""

    def __getitem__(self, chosen: Tensor | slice) -> "View":
        return View(self.logits[chosen], [activation[chosen] for activation in self.activations])


def attention(activation: Tensor) -> Tensor:
    return functional.normalize(activation.square().mean(1).flatten(1), dim=1)


def output_distance(student: View, guide: View) -> Tensor:
    return (student.logits - guide.logits.detach()).square().flatten(1).sum(1).mean()


def attention_distance(student: View, guide: View) -> Tensor:
    pairs = zip(student.activations, guide.activations, strict=True)
    return torch.stack(
        [(attention(own) - attention(other.detach())).square().sum(1).mean() for own, other in pairs]
    ).sum()


def guidance(
    student: View, previous: View, baseline: View | None = None, baseline_weight: float = BASELINE_WEIGHT
) -> Tensor:
    """For a first follow-up, `previous` is the baseline. For a second, it is the first follow-up."""
    loss = OUTPUT_WEIGHT * output_distance(student, previous) + attention_distance(student, previous)
    return loss + baseline_weight * guidance(student, baseline) if baseline else loss


class MetaRegulariser:
    """One coefficient δ ≥ 0 for each weight, learned so that a regularised step does what a guided step would."""

    def __init__(
        self,
        weights: Weights,
        norm: Literal["l1", "l2"] = "l2",
        *,
        scale: float = 0.01,
        initial: float = 0.01,
        inner_rate: float = 1e-3,
        meta_rate: float = 2.5e-4,
    ) -> None:
        """`weights` should leave out biases and normalisation."""
        self._norm, self._scale, self._inner_rate = norm, scale, inner_rate
        self.coefficients = {name: torch.full_like(weight, initial) for name, weight in weights.items()}
        self._optimiser = torch.optim.Adam(self.coefficients.values(), meta_rate)

    def penalty(self, weights: Weights) -> Tensor:
        sizes = {name: weight.square() if self._norm == "l2" else weight.abs() for name, weight in weights.items()}
        return self._scale * torch.stack([(self.coefficients[name] * size).sum() for name, size in sizes.items()]).sum()

    def meta_gradients(
        self, weights: Weights, unguided: Callable[[Weights], Tensor], guided: Callable[[Weights], Tensor]
    ) -> Weights:
        """∂G/∂δ after one virtual step. The two losses must use different batches and leave batch norm alone."""
        start = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        slopes = torch.autograd.grad(unguided(start) + self.penalty(start), list(start.values()))
        stepped = {
            name: (w - self._inner_rate * s).detach().requires_grad_()
            for (name, w), s in zip(start.items(), slopes, strict=True)
        }
        slopes = torch.autograd.grad(guided(stepped), list(stepped.values()))
        pulls = (2 * weight if self._norm == "l2" else weight.sign() for weight in start.values())
        return {
            name: -self._inner_rate * self._scale * pull.detach() * slope
            for name, pull, slope in zip(start, pulls, slopes, strict=True)
        }

    def learn(
        self, weights: Weights, unguided: Callable[[Weights], Tensor], guided: Callable[[Weights], Tensor]
    ) -> None:
        for name, gradient in self.meta_gradients(weights, unguided, guided).items():
            # Left at their true size, these gradients would vanish beside Adam's epsilon.
            self.coefficients[name].grad = gradient / (self._inner_rate * self._scale)
        self._optimiser.step()
        for coefficient in self.coefficients.values():
            coefficient.clamp_(min=0)
