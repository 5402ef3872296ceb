"""Greyzone's engine. The public names are `load_volume`, `Volume`, `Geometry` and `Refusal`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from greyzone.domain.errors import Refusal
    from greyzone.imaging.geometry import Geometry
    from greyzone.imaging.reading import load_volume
    from greyzone.imaging.volume import Volume

__all__ = ["Geometry", "Refusal", "Volume", "load_volume"]

_HOMES = {
    "Geometry": "imaging.geometry",
    "Refusal": "domain.errors",
    "Volume": "imaging.volume",
    "load_volume": "imaging.reading",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `greyzone --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'greyzone' has no attribute {name!r}")
    return getattr(import_module(f"greyzone.{_HOMES[name]}"), name)
