"""Weights on disk, as safetensors: nothing is ever unpickled."""

from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file, save
from torch import nn

from greyzone.domain.files import write_atomically

Network = TypeVar("Network", bound=nn.Module)


def save_weights(network: nn.Module, path: Path) -> None:
    write_atomically(path, save({name: value.cpu().contiguous() for name, value in network.state_dict().items()}))


def load_weights(network: Network, path: Path) -> Network:
    network.load_state_dict(load_file(path))
    return network.eval()
