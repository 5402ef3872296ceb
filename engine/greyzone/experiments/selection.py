"""Trains one method, and keeps the epoch that did best on validation patients."""

import copy
import math
from collections.abc import Callable

import torch
from torch import nn

from greyzone.experiments.cohort import Split
from greyzone.experiments.design import Answers
from greyzone.experiments.networks import Bench
from greyzone.imaging.geometry import Array
from greyzone.learning.inference import outputs_of
from greyzone.learning.scoring import Criterion
from greyzone.training.fitting import Objective, descend


class BestState:
    """Call it after each epoch, then `restore`."""

    def __init__(self, module: nn.Module, validation_loss: Callable[[], float]) -> None:
        self._module, self._validation_loss = module, validation_loss
        self._lowest, self._state = math.inf, module.state_dict()

    def __call__(self, _: float = 0.0) -> None:
        was_training = self._module.training
        self._module.eval()
        with torch.no_grad():
            loss = self._validation_loss()
        if loss <= self._lowest:
            self._lowest, self._state = loss, copy.deepcopy(self._module.state_dict())
        self._module.train(was_training)

    def restore(self) -> None:
        self._module.load_state_dict(self._state)
        self._module.eval()


def trained(bench: Bench, criterion: Criterion, split: Split) -> Callable[[Array], Answers]:
    """A function that answers the cases at these indices."""
    network, training, validation = bench.build(), bench.cases[split.training], bench.cases[split.validation]
    network.head = network.head.with_outputs(criterion.outputs)
    network.prepare(training.inputs)

    def validation_loss() -> float:
        outputs = outputs_of(network, validation.inputs)
        return float(criterion.losses(outputs, validation.labels.to(outputs.device)).mean() + criterion.penalty())

    def answer(chosen: Array) -> Answers:
        calls, scores = criterion.decide(outputs_of(network, bench.cases[chosen].inputs))
        return Answers(chosen, calls.cpu().numpy(), scores.detach().cpu().double().numpy())

    objective = Objective(network, criterion, bench.recipe)
    best = BestState(objective, validation_loss)
    descend(objective, training, bench.recipe, best)
    best.restore()
    return answer
