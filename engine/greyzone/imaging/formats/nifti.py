"""NIfTI, Analyze and MGZ."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from greyzone.imaging.formats.stored import RAS_LPS, Stored, slices_rows_columns
from greyzone.imaging.geometry import Array

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_FORM_CONFLICT_MM = 0.05
_SLICES_AT_ONCE = 8


def read(path: Path) -> Stored:
    image: Any = nibabel.load(path, mmap=False, keep_file_open=True)
    shape = slices_rows_columns(image.shape)
    affine, sides_known, notices = image.affine.copy(), not isinstance(image, nibabel.AnalyzeImage), []
    if isinstance(image, nibabel.Nifti1Pair):
        header: Any = image.header
        sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
        sides_known = sform is not None or qform is not None
        if sform is not None and qform is not None and not np.allclose(sform, qform, atol=_FORM_CONFLICT_MM):
            notices.append("The file's sform and qform disagree; the sform is used.")
        affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return Stored(_voxels(image.dataobj, shape), RAS_LPS @ affine, sides_known, tuple(notices))


def _voxels(stored: Any, shape: tuple[int, ...]) -> Array:
    """In slabs, since nibabel holds Python's lock while it clears a buffer, which would stall the window."""
    if shape[0] == 1:
        return np.asanyarray(stored).T.reshape(shape)
    slabs = [stored[:, :, first : first + _SLICES_AT_ONCE].T for first in range(0, shape[0], _SLICES_AT_ONCE)]
    return np.concatenate([slab.reshape(-1, *shape[1:]) for slab in slabs])
