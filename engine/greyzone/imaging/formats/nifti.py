"""NIfTI, Analyze and MGZ."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from greyzone.imaging.formats.stored import RAS_LPS, Stored, slices_rows_columns

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_FORM_CONFLICT_MM = 0.05


def read(path: Path) -> Stored:
    image: Any = nibabel.load(path, mmap=False)
    shape = slices_rows_columns(image.shape)
    affine, sides_known, notices = image.affine.copy(), not isinstance(image, nibabel.AnalyzeImage), []
    if isinstance(image, nibabel.Nifti1Pair):
        header: Any = image.header
        sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
        sides_known = sform is not None or qform is not None
        if sform is not None and qform is not None and not np.allclose(sform, qform, atol=_FORM_CONFLICT_MM):
            notices.append("The file's sform and qform disagree; the sform is used.")
        affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return Stored(np.asanyarray(image.dataobj).T.reshape(shape), RAS_LPS @ affine, sides_known, tuple(notices))
