"""The form that every scoring network shares: an encoder, then a committee of small heads."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Inputs = Mapping[str, Tensor]


class Committee(nn.Module):
    """Independent small networks on the same features, run as one. Their mean is steadier than any of them."""

    def __init__(self, features: int, outputs: int, *, hidden: int, members: int, dropout: float) -> None:
        super().__init__()
        self._dropout, self._hidden = dropout, hidden
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for before, after in (
            ((features, hidden), (hidden, hidden), (hidden, outputs)) if hidden else ((features, outputs),)
        ):
            self.weights.append(nn.Parameter(torch.empty(members, before, after).uniform_(-1, 1) / before**0.5))
            self.biases.append(nn.Parameter(torch.zeros(members, 1, after)))

    def forward(self, features: Tensor, *, every_layer: bool = False) -> Any:
        """(cases, features) to (members, cases, outputs), or with `every_layer`, a list that ends with that."""
        values, layers = features.expand(len(self.weights[0]), -1, -1), list[Tensor]()
        for weight, bias in zip(self.weights, self.biases, strict=True):
            values = torch.baddbmm(bias, functional.dropout(values, self._dropout, self.training), weight)
            layers.append(values := functional.gelu(values) if len(layers) + 1 < len(self.weights) else values)
        return layers if every_layer else values

    def with_outputs(self, outputs: int) -> "Committee":
        """An untrained committee of the same build."""
        members, features, _ = self.weights[0].shape
        return Committee(features, outputs, hidden=self._hidden, members=members, dropout=self._dropout)


class Criterion(nn.Module):
    """Gives a meaning to a network's first outputs: a loss to train on, and a call for each case."""

    outputs = 1

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """(members, cases, outputs) to (members, cases)."""
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        return 0.0

    def decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """(cases, outputs) to calls, and scores that rank the cases."""
        raise NotImplementedError


class Standardise(nn.Module):
    """Centres and scales features by their training statistics, and limits the pull of an outlier."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))

    def fit(self, values: Tensor) -> None:
        self.mean.copy_(values.mean(0))
        self.deviation.copy_(values.std(0) + 1e-6)

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.deviation).clamp(-5, 5)


class ScoreNetwork(nn.Module):
    """Output 0 is the score. Any others predict the extra targets of a training recipe."""

    head: Committee

    def prepare(self, inputs: Inputs) -> None:
        """Takes whatever statistics the encoder needs from the training set, before training from scratch."""

    def augment(self, inputs: Inputs) -> Inputs:
        return inputs

    def encode(self, inputs: Inputs) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Tensor:
        """(members, cases, outputs)."""
        return self.head(self.encode(inputs))


class HeadOnly(ScoreNetwork):
    """Another network's head, for training it on features that were encoded once."""

    def __init__(self, head: Committee) -> None:
        super().__init__()
        self.head = head

    def encode(self, inputs: Inputs) -> Tensor:
        return inputs["features"]
