"""Predictive adversarial networks (Hu et al., AAAI 2021; Yu and Li, 2023), for positive and unlabelled cases.

A discriminator D tells positives from unlabelled cases, and a classifier C learns to agree with D on the unlabelled.
C is the result. Its output saturates, so it ranks and sorts cases but is not a calibrated risk.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, softplus

Draw = Callable[[], tuple[Tensor, Tensor]]
"""Gives a batch of positives, and as many unlabelled cases."""
_CERTAIN_LOGIT = 30.0


def jensen_shannon(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """Between Bernoulli distributions, from log-sigmoids so that it is exact for any logit."""
    total = torch.zeros_like(first_logits + second_logits)
    for sign in (1, -1):
        first, second = logsigmoid(sign * first_logits), logsigmoid(sign * second_logits)
        middle = torch.logaddexp(first, second) - math.log(2)
        total = total + first.exp() * (first - middle) + second.exp() * (second - middle)
    return total / 2


@dataclass(frozen=True)
class Pan:
    divergence: Literal["kl", "js"] = "js"
    coupling: float = 1e-3
    """λ. Near 1, the classifier drags the discriminator down with it."""
    epsilon: float = 0.01
    """Bounds the KL form, whose logits otherwise grow without limit."""

    def disagreement(self, discriminator_logits: Tensor, classifier_logits: Tensor) -> Tensor:
        """A: how much further C is from D than C's opposite is, on unlabelled cases."""
        if self.divergence == "js":
            apart = jensen_shannon(discriminator_logits, classifier_logits)
            return (apart - jensen_shannon(discriminator_logits, -classifier_logits)).mean()
        no, yes = ((sign * classifier_logits).sigmoid().add(self.epsilon).log() for sign in (-1, 1))
        return ((2 * discriminator_logits.sigmoid() - 1) * (no - yes)).mean()

    def discriminator_loss(self, on_positives: Tensor, on_unlabelled: Tensor, classifier_logits: Tensor) -> Tensor:
        """Positives and unlabelled cases count equally, however many there are of each."""
        return (
            self._from_certainty(on_positives)
            + self._from_certainty(-on_unlabelled)
            - self.coupling * self.disagreement(on_unlabelled, classifier_logits.detach())
        )

    def _from_certainty(self, logits: Tensor) -> Tensor:
        if self.divergence == "js":
            return jensen_shannon(torch.full_like(logits, _CERTAIN_LOGIT), logits).mean()
        return softplus(-logits).mean()

    def classifier_loss(self, discriminator_logits: Tensor, classifier_logits: Tensor) -> Tensor:
        return self.disagreement(discriminator_logits, classifier_logits)

    def fit(
        self,
        discriminator: nn.Module,
        classifier: nn.Module,
        draw: Draw,
        *,
        steps: int,
        learning_rate: float,
        on_step: Callable[[int], None] = lambda step: None,
    ) -> None:
        """Each network gives one logit for each case."""
        first, second = (Descent(network, learning_rate, steps) for network in (discriminator, classifier))
        for step in range(1, steps + 1):
            positives, unlabelled = draw()
            verdicts = classifier(unlabelled).flatten()
            on_positives, on_unlabelled = discriminator(torch.cat([positives, unlabelled])).flatten().chunk(2)
            first.step(self.discriminator_loss(on_positives, on_unlabelled, verdicts))
            with torch.no_grad():
                on_unlabelled = discriminator(torch.cat([positives, unlabelled])).flatten()[len(positives) :]
            second.step(self.classifier_loss(on_unlabelled, verdicts))
            on_step(step)
        classifier.eval()


class Descent:
    """Adam at a rate that falls to zero, which lets two networks that chase each other settle."""

    def __init__(self, network: nn.Module, learning_rate: float, steps: int) -> None:
        self._optimiser = torch.optim.Adam(network.train().parameters(), learning_rate, (0.5, 0.999), fused=True)
        self._schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self._optimiser, steps)

    def step(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._schedule.step()
