"""Tests of a scan that more than one task makes."""

import numpy as np

from greyzone.domain.errors import CannotAssess
from greyzone.imaging.volume import Volume

_AIR_HU = (-1150, -500)
_LEAST_AIR_SHARE = 0.005


def check_basics(volume: Volume, modality: str, wanted: str) -> None:
    """The refusals that every task shares. Plain volume files state no modality, and pass that test."""
    if volume.acquisition.modality not in ("", modality):
        raise CannotAssess(f"this series is {volume.acquisition.modality}, not {wanted}.")
    if volume.acquisition.localizer:
        raise CannotAssess("this series is a localizer.")
    if volume.unmeasurable:
        raise CannotAssess(f"{volume.unmeasurable}.")


def has_air_in_hu(volume: Volume) -> bool:
    values = volume.survey()
    return bool(np.mean((values > _AIR_HU[0]) & (values < _AIR_HU[1])) >= _LEAST_AIR_SHARE)


def check_thickness(volume: Volume, limit_mm: float) -> float:
    """Returns the slices' thickness, or their spacing where that is greater."""
    thickness_mm = float(max(volume.acquisition.thickness_mm or 0, volume.geometry.spacing_mm.max()))
    if thickness_mm > limit_mm * 1.01:
        raise CannotAssess(f"its slices are {thickness_mm:.3g} mm thick or apart; the limit is {limit_mm:g} mm.")
    return thickness_mm
