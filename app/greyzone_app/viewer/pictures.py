"""Voxels as Qt images."""

from PySide6.QtGui import QImage

from greyzone.domain.assessment import WindowPreset
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone.imaging.windowing import grey_levels


def slice_values(volume: Volume, axis: int, index: int, slab_mm: float = 0.0) -> Array:
    """One slice, or the maximum through a slab about it."""
    along = volume.voxels.transpose(axis, *(other for other in range(3) if other != axis))
    reach = round(slab_mm / 2 / volume.geometry.spacing_mm[axis])
    return along[max(0, index - reach) : index + reach + 1].max(axis=0) if reach else along[index]


def grey_picture(values: Array, window: WindowPreset, *, inverted: bool = False) -> QImage:
    grey = grey_levels(values, window, inverted=inverted)
    rows, columns = grey.shape
    # Qt scales 32-bit pictures on its fast path, and the conversion also gives it a copy of its own.
    return QImage(grey.data, columns, rows, columns, QImage.Format.Format_Grayscale8).convertToFormat(
        QImage.Format.Format_RGB32
    )
