"""What the viewer draws: a scan, with outlines on its own lattice."""

from dataclasses import replace

import numpy as np

from greyzone.imaging.geometry import Geometry
from greyzone.imaging.masks import mask_on
from greyzone.imaging.volume import Volume
from greyzone.tasks.sample import Sample

_LONGEST_REFORMAT_VOXELS = 256


def along_sample(volume: Volume, sample: Sample) -> Volume:
    """The scan itself, unless the sample was cut along the anatomy; then the scan reformatted the same way."""
    lattice = sample.image.geometry
    if lattice.offset_in(volume.geometry) is not None:
        return volume

    from greyzone.imaging.resampling import resample

    corners, middle = lattice.to_index(volume.geometry.corners_lps_mm), lattice.to_index(volume.geometry.centre_lps_mm)
    first = np.floor(np.minimum(np.maximum(corners.min(axis=0), middle - _LONGEST_REFORMAT_VOXELS / 2), 0))
    stop = np.ceil(np.maximum(np.minimum(corners.max(axis=0), middle + _LONGEST_REFORMAT_VOXELS / 2), lattice.shape))
    grid = Geometry.from_steps(stop - first, lattice.to_lps(first), lattice.steps_lps_mm)
    voxels = resample(volume.voxels, volume.geometry, grid, outside=float(volume.survey().min()))
    return replace(volume, voxels=voxels, geometry=grid)


def outline_on(sample: Sample, lattice: Geometry) -> Volume:
    """A sample's outline as a small mask on the lattice of a scan."""
    tight = sample.image.geometry.cropped(sample.outline.nonzero_box())
    corners = lattice.to_index(tight.corners_lps_mm)
    grid = lattice.cropped(lattice.box_around(corners.min(axis=0), corners.max(axis=0), lattice.spacing_mm))
    return Volume(mask_on(sample.outline, grid), grid)
