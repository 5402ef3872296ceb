"""The training loop of the scoring networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array
from greyzone.learning import udm
from greyzone.learning.inference import scores_of
from greyzone.learning.scoring import Inputs, ScoreNetwork
from greyzone.models.device import best_device, mixed_precision


@dataclass(frozen=True)
class Cases:
    """Labelled cases as tensors, with one row for each case."""

    inputs: Inputs
    labels: Tensor
    weights: Tensor
    extra_targets: Tensor | None = None
    """Standardised values for the network's outputs after the score."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Tensor | Array) -> "Cases":
        return self._mapped(lambda values: values[chosen])

    def to(self, device: torch.device) -> "Cases":
        return self._mapped(lambda values: values.to(device))

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> "Cases":
        inputs = {name: change(values) for name, values in self.inputs.items()}
        extra = None if self.extra_targets is None else change(self.extra_targets)
        return Cases(inputs, change(self.labels), change(self.weights), extra)


def stacked(cases: Sequence[Mapping[str, Array]]) -> Inputs:
    return {name: torch.from_numpy(np.stack([case[name] for case in cases])) for name in cases[0]}


@dataclass(frozen=True, slots=True)
class Recipe:
    epochs: int
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    extra_weights: Sequence[float] = ()
    """The weight of the squared error of each extra target."""


def fit_udm(network: ScoreNetwork, cases: Cases, recipe: Recipe) -> None:
    """Trains in place. The data and the augmentation stay on the device, and no step waits for it."""
    device = best_device()
    network.prepare(cases.inputs)
    cases, thresholds = cases.to(device), udm.UdmThresholds().to(device)
    network.to(device).train()
    groups: list[dict[str, Any]] = [
        {"params": list(network.parameters())},
        {"params": [thresholds.predictive], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    batches = max(1, len(cases) // recipe.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, recipe.epochs * batches)
    extra_weights = torch.tensor(recipe.extra_weights, device=device)
    for _ in range(recipe.epochs):
        for chosen in torch.randperm(len(cases), device=device).tensor_split(batches):
            batch = cases[chosen]
            inputs = network.augment(batch.inputs)
            with mixed_precision(device):
                features = network.encode(inputs)
            outputs = network.head(features.float())
            losses = udm.nll(outputs[..., 0], batch.labels, thresholds())
            if batch.extra_targets is not None:
                losses = losses + (outputs[..., 1:] - batch.extra_targets).square() @ extra_weights
            loss = (losses * batch.weights).mean() / batch.weights.mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        if not loss.isfinite():
            raise Refusal("Training stopped because the loss is not a number. No model was changed.")
    with torch.no_grad():
        # With the unsure band centred on zero, the scores of separately trained networks can be pooled.
        network.head.biases[-1][..., 0] -= thresholds().mean()
    network.eval()


def out_of_fold_scores(fit: Callable[[Cases], ScoreNetwork], cases: Cases, folds: Array) -> Array:
    """Each case's score from a network that never saw its fold."""
    scores = np.empty(len(cases))
    for fold in np.unique(folds):
        scores[folds == fold] = scores_of(fit(cases[folds != fold]), cases[folds == fold].inputs)
    return scores
