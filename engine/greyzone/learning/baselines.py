"""The heads that UDM is compared with. Every score is positive on the positive side of the middle class."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from greyzone.learning.scoring import Criterion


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


class CrossEntropy(Criterion):
    """Classes in no order, numbered up from `lowest`."""

    def __init__(self, classes: int = 3, lowest: int = -1) -> None:
        super().__init__()
        self.outputs, self._lowest = classes, lowest

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1)

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        places = (labels - self._lowest).expand(outputs.shape[:-1])
        return -self.log_probabilities(outputs).gather(-1, places[..., None])[..., 0]

    def decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        logs = self.log_probabilities(outputs)
        return logs.argmax(-1) + self._lowest, logs[:, -1] - logs[:, 0]


class Poisson(CrossEntropy):
    def __init__(self) -> None:
        super().__init__()
        self.outputs = 1
        # At τ = 1 no rate gives the middle class more than 0.41, so τ is learned.
        self.log_temperature = torch.nn.Parameter(torch.tensor(-1.0))

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return poisson_log_probabilities(outputs[..., 0], self.log_temperature.exp())


class StickBreaking(CrossEntropy):
    def __init__(self) -> None:
        super().__init__()
        self.outputs = 2

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return stick_breaking_log_probabilities(outputs)


class SquaredError(Criterion):
    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs[..., 0] - labels).square()

    def decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return outputs[:, 0].round().clamp(-1, 1).long(), outputs[:, 0]


class SureOnly(Criterion):
    """A binary classifier. Unsure cases teach it nothing, and it never says unsure."""

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return softplus(-labels * outputs[..., 0]) * labels.abs()

    def decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return torch.where(outputs[:, 0] > 0, 1, -1), outputs[:, 0]
