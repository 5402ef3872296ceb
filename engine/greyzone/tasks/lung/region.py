"""The part of a sample that the call may see.

Training crops hold only the outlined slices and ten pixels around the outline. Everything else is blanked, so
that a crop and a whole scan give the same score.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import Array, Geometry
from greyzone.tasks.sample import Sample

CONTEXT_MM = 5.0
CONTEXT_PIXELS = 10
BLANK_HU = -1024.0
_BETWEEN_SLICES_MM = 1e4


@dataclass(frozen=True)
class Region:
    hu: Array
    mask: Array
    depth_mm: Array
    """Distance in plane to the other side of the outline: positive inside, negative outside."""
    visible: Array
    grid: Geometry

    @classmethod
    def of(cls, sample: Sample) -> Self:
        # NIfTI holds spacing as float32 and DICOM as text; rounding makes them meet every threshold alike.
        spacing_mm = sample.image.geometry.spacing_mm.astype(np.float32).astype(float).round(4)
        box = sample.outline.nonzero_box()
        margin = ((0, 0), (CONTEXT_PIXELS, CONTEXT_PIXELS), (CONTEXT_PIXELS, CONTEXT_PIXELS))
        padded = tuple(slice(side.start, side.stop + 2 * pad) for side, (pad, _) in zip(box, margin, strict=True))
        hu = np.pad(sample.image.voxels[box[0]].astype(np.float32), margin, constant_values=np.nan)[:, *padded[1:]]
        mask = np.pad(sample.mask[box] > 0, margin)
        sampling = (_BETWEEN_SLICES_MM, *spacing_mm[1:])
        depth_mm = -ndimage.distance_transform_edt(~mask, sampling)
        core = (slice(None), *[slice(CONTEXT_PIXELS - 1, 1 - CONTEXT_PIXELS)] * 2)
        depth_mm[core] += ndimage.distance_transform_edt(mask[core], sampling)
        visible = (depth_mm >= -min(CONTEXT_MM, CONTEXT_PIXELS * spacing_mm[1:].min())) & ~np.isnan(hu)
        hu = np.where(visible, hu, BLANK_HU).clip(BLANK_HU)
        return cls(hu, mask, depth_mm, visible, Geometry.axial(mask.shape, spacing_mm))
