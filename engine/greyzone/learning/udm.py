"""The Unsure Data Model (Wu et al., ICCV 2019): one ordered score and two thresholds. Labels are −1, 0 and +1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from greyzone.domain.calls import Strategy
from greyzone.learning.scoring import Criterion

_NARROWEST_BAND = 1e-4
_STRATEGY_MARGINS = {Strategy.SENSITIVE: (0.01, 0.01), Strategy.SPECIFIC: (0.01, -0.01)}


def class_nll(scores: Tensor, thresholds: Tensor) -> Tensor:
    """−log p of negative, unsure and positive along a new last axis. Finite for any finite score."""
    band = (thresholds[1] - thresholds[0]).clamp(min=_NARROWEST_BAND)
    lower, upper = thresholds[0] - scores, thresholds[0] + band - scores
    unsure = softplus(lower) + softplus(-upper) - torch.log(-torch.expm1(-band))
    return torch.stack([softplus(-lower), unsure, softplus(upper)], dim=-1)


def nll(scores: Tensor, labels: Tensor, thresholds: Tensor) -> Tensor:
    """One value for each score; `labels` broadcasts against `scores`."""
    return class_nll(scores, thresholds).gather(-1, (labels + 1).expand_as(scores)[..., None])[..., 0]


class UdmThresholds(Criterion):
    """The learned thresholds t = λ + log ξ + γ. The paper predicts with λ alone.

    By default this is the plain model, with ξ and γ frozen, which is what Greyzone ships: its strategies are
    offsets fitted afterwards. The options give the paper's cost-sensitive and strategy variants.
    """

    def __init__(self, *, cost_sensitive: bool = False, strategy: Strategy | None = None, rho: float = 20.0) -> None:
        super().__init__()
        self.predictive = nn.Parameter(torch.tensor([-1.0, 1.0]))
        self.log_cost = nn.Parameter(torch.zeros(2), requires_grad=cost_sensitive)
        self.shift = nn.Parameter(torch.zeros(2), requires_grad=strategy is not None)
        self.margins: Tensor
        self.register_buffer("margins", torch.tensor(_STRATEGY_MARGINS[strategy] if strategy else (0.0, 0.0)))
        self._rho = rho

    def forward(self) -> Tensor:
        # The paper prints −γ for the lower threshold, which would raise it, against its own prose.
        return self.predictive + self.log_cost + self.shift

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return nll(outputs[..., 0], labels, self())

    def decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        scores, (lower, upper) = outputs[:, 0], self.predictive
        return torch.where(scores > upper, 1, -(scores < lower).long()), scores - (lower + upper) / 2

    def penalty(self) -> Tensor:
        # The paper's max(c − γ, 0) never pushes γ below a negative margin, so the sign is needed.
        return self._rho * (self.margins.sign() * (self.margins - self.shift)).clamp(min=0).sum()
