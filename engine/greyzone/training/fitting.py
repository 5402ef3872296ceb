"""The training loop of the scoring networks. Bundled models, Retrain and the experiments go through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, distributed, nn

from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array
from greyzone.learning import stable, udm
from greyzone.learning.inference import scores_of
from greyzone.learning.scoring import Criterion, Inputs, ScoreNetwork
from greyzone.models.device import best_device, mixed_precision


@dataclass(frozen=True)
class Cases:
    """Labelled cases as tensors, with one row for each case."""

    inputs: Inputs
    labels: Tensor
    weights: Tensor
    extra_targets: Tensor | None = None
    """Standardised values for the network's outputs after the score."""
    anchors: Tensor | None = None
    """Scores to stay near: those of the model that training starts from."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Tensor | Array) -> "Cases":
        return self._mapped(lambda values: values[chosen])

    def to(self, device: torch.device) -> "Cases":
        return self._mapped(lambda values: values.to(device))

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> "Cases":
        extra, anchors = (None if values is None else change(values) for values in (self.extra_targets, self.anchors))
        inputs = {name: change(values) for name, values in self.inputs.items()}
        return Cases(inputs, change(self.labels), change(self.weights), extra, anchors)


def stacked(cases: Sequence[Mapping[str, Array]]) -> Inputs:
    return {name: torch.from_numpy(np.stack([case[name] for case in cases])) for name in cases[0]}


class Term(Protocol):
    """A further loss, on data of its own."""

    def __call__(self, network: ScoreNetwork, batch: Cases, thresholds: Tensor) -> Tensor: ...


@dataclass(frozen=True, slots=True)
class Recipe:
    epochs: int
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    extra_weights: Sequence[float] = ()
    """The weight of the squared error of each extra target."""
    anchor_weight: float = 1.0
    stable_share: float | None = None
    """How far each batch's case weights move to those of stable learning, from 0 to 1."""
    stable_evenness: float = 0.1
    learn_thresholds: bool = True


class Objective(nn.Module):
    """The whole loss as one module, which is what DistributedDataParallel needs to wrap."""

    def __init__(self, network: ScoreNetwork, criterion: Criterion, recipe: Recipe, terms: Sequence[Term] = ()) -> None:
        super().__init__()
        self.network, self.criterion = network, criterion
        self.extra_weights: Tensor
        self.register_buffer("extra_weights", torch.tensor(recipe.extra_weights))
        self._recipe, self._terms = recipe, terms

    def forward(self, batch: Cases) -> Tensor:
        recipe, inputs, weights = self._recipe, self.network.augment(batch.inputs), batch.weights
        with mixed_precision(weights.device):
            features = self.network.encode(inputs)
        outputs, own = self.network.head(features.float()), self.criterion.outputs
        losses = self.criterion.losses(outputs[..., :own], batch.labels)
        if batch.extra_targets is not None:
            losses = losses + (outputs[..., own:] - batch.extra_targets).square() @ self.extra_weights
        if batch.anchors is not None:
            losses = losses + recipe.anchor_weight * (outputs[..., 0].mean(0) - batch.anchors).square()
        if recipe.stable_share is not None:
            expanded = stable.fourier_features(features.detach().float())
            decorrelating = stable.decorrelating_weights(expanded, evenness=recipe.stable_evenness)
            weights = weights * (1 + recipe.stable_share * (decorrelating - 1))
        loss = (losses * weights).mean() / weights.mean() + self.criterion.penalty()
        return sum((term(self.network, batch, self.criterion()) for term in self._terms), loss)


def descend(objective: nn.Module, cases: Cases, recipe: Recipe, on_epoch: Callable[[float], None]) -> None:
    """Minimises `objective(batch)` in place. The parameters of its `criterion` do not decay.

    The data and the augmentation stay on the device, and the host waits for it only once an epoch.
    """
    device = best_device()
    objective.to(device)
    rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    shared = nn.parallel.DistributedDataParallel(objective) if ranks > 1 else objective
    named = list(objective.named_parameters())
    groups: list[dict[str, Any]] = [
        {"params": [value for name, value in named if not name.startswith("criterion.")]},
        {"params": [value for name, value in named if name.startswith("criterion.")], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    batches = max(1, len(cases) // (recipe.batch_size * ranks))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, recipe.epochs * batches)
    cases, shuffling = cases.to(device), torch.Generator().manual_seed(torch.initial_seed())
    for _ in range(recipe.epochs):
        objective.train()
        total = torch.zeros((), device=device)
        for chosen in torch.randperm(len(cases), generator=shuffling).to(device).tensor_split(batches):
            loss = shared(cases[chosen[rank::ranks]])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.detach()
        if not total.isfinite():
            raise Refusal("Training stopped because the loss is not a number. No model was changed.")
        objective.eval()
        on_epoch(float(total) / batches)


def fit_udm(
    network: ScoreNetwork,
    cases: Cases,
    recipe: Recipe,
    *,
    terms: Sequence[Term] = (),
    thresholds: Sequence[float] | None = None,
    on_epoch: Callable[[float], None] = lambda loss: None,
) -> tuple[float, float]:
    """Trains in place, and returns the thresholds. Without `thresholds` to start from, it trains from scratch."""
    criterion = udm.UdmThresholds()
    criterion.predictive.requires_grad = recipe.learn_thresholds
    if thresholds is None:
        network.prepare(cases.inputs)
    else:
        criterion.predictive.data = torch.tensor(thresholds, dtype=torch.float32)
    descend(Objective(network, criterion, recipe, terms), cases, recipe, on_epoch)
    learned = criterion().detach()
    if thresholds is None:
        # With the unsure band centred on zero, the scores of separately trained networks can be pooled.
        network.head.biases[-1].data[..., 0] -= learned.mean()
        learned = learned - learned.mean()
    return float(learned[0]), float(learned[1])


def out_of_fold_scores(fit: Callable[[Cases], ScoreNetwork], cases: Cases, folds: Array) -> Array:
    """Each case's score from a network that never saw its fold."""
    scores = np.empty(len(cases))
    for fold in np.unique(folds):
        scores[folds == fold] = scores_of(fit(cases[folds != fold]), cases[folds == fold].inputs)
    return scores
