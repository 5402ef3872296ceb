"""From voxel values to grey levels."""

import numpy as np

from greyzone.domain.assessment import WindowPreset
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume


def relative_presets(volume: Volume) -> tuple[WindowPreset, ...]:
    """For a scan with no absolute scale, such as MRI."""
    values = volume.survey().astype(float)
    low = values.min()
    span = max(float(np.quantile(values[values >= values.mean()], 0.97)) - low, 1e-6)
    shares = {"Standard": (0.68, 1.25), "Grey and white": (0.72, 0.75), "Bright": (0.4, 0.8), "Wide": (0.9, 1.8)}
    return tuple(WindowPreset(name, low + level * span, width * span) for name, (level, width) in shares.items())


def grey_levels(values: Array, window: WindowPreset, *, inverted: bool = False) -> Array:
    """C-ordered uint8, whatever the order of `values`."""
    gain = (-255 if inverted else 255) / window.width
    grey = np.multiply(values, np.float32(gain), dtype=np.float32, order="C")
    grey += np.float32(128 - window.level * gain)
    return grey.clip(0, 255, out=grey).astype(np.uint8)
