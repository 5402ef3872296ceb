"""The methods that PAN is compared with, for positive and unlabelled cases."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, softplus

from greyzone.learning.pan import Descent, Draw, Pan

Risk = Callable[[Tensor, Tensor], Tensor]
"""A loss on the logits of positives and of unlabelled cases."""


@dataclass(frozen=True)
class PuRisk:
    """uPU (du Plessis et al., 2015), nnPU (Kiryo et al., 2017), and with `logistic` the loss of nnPUSB."""

    prior: float
    """The share of positives among the unlabelled cases."""
    non_negative: bool = True
    logistic: bool = False

    def __call__(self, on_positives: Tensor, on_unlabelled: Tensor) -> Tensor:
        wrong = softplus if self.logistic else torch.sigmoid
        negative = wrong(on_unlabelled).mean() - self.prior * wrong(on_positives).mean()
        whole = self.prior * wrong(-on_positives).mean() + negative
        # A negative risk means overfitting, so nnPU then steps back up it.
        return torch.where(negative < 0, -negative, whole) if self.non_negative else whole


@dataclass(frozen=True)
class BinaryRisk:
    """Takes the second batch for negatives."""

    positive_share: float

    def __call__(self, on_positives: Tensor, on_negatives: Tensor) -> Tensor:
        return torch.lerp(softplus(on_negatives).mean(), softplus(-on_positives).mean(), self.positive_share)


def minimise(
    risk: Risk, network: nn.Module, draw: Draw, *, steps: int, learning_rate: float, on_step: Callable[[int], None]
) -> None:
    descent = Descent(network, learning_rate, steps)
    for step in range(1, steps + 1):
        descent.step(risk(*network(torch.cat(draw())).flatten().chunk(2)))
        on_step(step)
    network.eval()


class AdaptedGan(Pan):
    """A-GAN: the classifier picks unlabelled cases to pass off as positives, and learns by policy gradient."""

    def discriminator_loss(self, on_positives: Tensor, on_unlabelled: Tensor, classifier_logits: Tensor) -> Tensor:
        picked = classifier_logits.detach().sigmoid().bernoulli()
        return softplus(-on_positives).mean() + picked @ softplus(on_unlabelled) / picked.sum().clamp(min=1)

    def classifier_loss(self, discriminator_logits: Tensor, classifier_logits: Tensor) -> Tensor:
        picked, reward = classifier_logits.detach().sigmoid().bernoulli(), softplus(discriminator_logits)
        return -(picked * (reward - reward.mean()) * logsigmoid(classifier_logits)).mean()
