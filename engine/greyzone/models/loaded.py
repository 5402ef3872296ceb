"""Networks in memory, on the best device that has room for them."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import torch

from greyzone.domain.errors import NoCall
from greyzone.domain.records import Score
from greyzone.learning.inference import encoded, scores_of
from greyzone.learning.scoring import Inputs, ScoreNetwork
from greyzone.models.cards import WEIGHTS_FILE, CallCard, bundled_folder, read_card
from greyzone.models.device import best_device
from greyzone.models.weights import Network, load_weights
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample

Result = TypeVar("Result")
_log = logging.getLogger(__name__)


class Placed(Generic[Network]):
    """A network that moves to the CPU, with a notice, when the GPU runs out of memory."""

    def __init__(self, network: Network, device: torch.device | None = None) -> None:
        self._network = network
        self._device = device or best_device()
        self._lock = threading.Lock()

    def run(self, work: Callable[[Network], Result]) -> Result:
        with self._lock:
            try:
                return work(self._placed())
            except torch.OutOfMemoryError:
                _log.warning("The GPU is out of memory, so this model now runs on the CPU.")
                self._device = torch.device("cpu")
                return work(self._placed())

    def _placed(self) -> Network:
        if next(self._network.parameters()).device.type != self._device.type:
            self._network.to(self._device)
        return self._network


@dataclass(frozen=True)
class CallModel:
    card: CallCard
    network: Placed[ScoreNetwork]

    def inputs(self, sample: Sample) -> Inputs:
        """A batch of one."""
        arrays = TASKS[self.card.task].call_inputs(sample, self.card.architecture)
        return {name: torch.from_numpy(array)[None] for name, array in arrays.items()}

    def value(self, inputs: Inputs) -> float:
        value = float(self.network.run(lambda network: scores_of(network, inputs))[0])
        if not math.isfinite(value):
            raise NoCall("The model gave no number for this case.")
        return value

    def score(self, sample: Sample) -> Score:
        plain = self.inputs(sample)
        inputs = {**plain, "features": self.network.run(lambda network: encoded(network, plain))}
        value = self.value(inputs)
        why = self.network.run(lambda network: TASKS[self.card.task].explain(network, inputs))
        return Score(value, self.card.version, self.card.cutoffs, why.drivers, why.plausible_range, self.card.validated)


@cache
def call_model(folder: Path, device: torch.device | None = None) -> CallModel:
    card = read_card(folder)
    network = load_weights(TASKS[card.task].call_network(card.architecture), folder / WEIGHTS_FILE)
    return CallModel(card, Placed(network, device))


@cache
def outline_model(task: str, device: torch.device | None = None) -> Placed[torch.nn.Module]:
    return Placed(load_weights(TASKS[task].outline_network(), bundled_folder(task, "outline") / WEIGHTS_FILE), device)
