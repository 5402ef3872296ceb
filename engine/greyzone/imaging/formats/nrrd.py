"""NRRD."""

from pathlib import Path

import nrrd
import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.imaging.formats.stored import Stored, affine_of, data_file_beside, slices_rows_columns

_TO_LPS = {
    "left-posterior-superior": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
}
_TO_LPS |= {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}


def read(path: Path) -> Stored:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        sizes = tuple(header["sizes"].tolist())
        steps_mm = header.get("space directions", np.diag(header.get("spacings", np.full(len(sizes), np.nan))))
        # An axis of channels has no direction, and may come first.
        channels = np.isnan(steps_mm).all(axis=1) if "space directions" in header else np.zeros(len(sizes), bool)
        spatial = np.compress(~channels, sizes).tolist()
        shape = slices_rows_columns((*spatial, *[1] * (len(spatial) == 2), *np.compress(channels, sizes).tolist()))
        if name := header.get("data file") or header.get("datafile"):
            data_file_beside(path, name)
        if set(header.get("space units", ())) - {"mm", ""}:
            raise Refusal("its sizes are not in millimetres")
        voxels = nrrd.read_data(header, file, str(path), index_order="C").reshape(shape)
    affine = affine_of(steps_mm[~channels], header.get("space origin", np.zeros(steps_mm.shape[1])))
    signs = _TO_LPS.get(header.get("space", "").lower().removesuffix("-time"))
    return Stored(voxels, np.diag([*(signs or (1, 1, 1)), 1]) @ affine, sides_known=signs is not None)
