"""What every format's reader gives, before it is checked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import refuse_oversize

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Stored:
    voxels: Array
    affine: Array
    sides_known: bool = True
    notices: tuple[str, ...] = ()


def slices_rows_columns(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """From a header's sizes, fastest first. Call it before allocating."""
    refuse_oversize(sizes)
    if len(sizes) < 2 or min(sizes) < 1:
        raise Refusal("it holds no image")
    if any(size > 1 for size in sizes[3:]):
        raise Refusal(f"it holds {np.prod(sizes[3:])} volumes or channels; save the one to review as a 3D file")
    return (*sizes, 1)[2::-1]


def affine_of(steps_mm: Array, origin_mm: Array) -> Array:
    """Each row of `steps_mm` is one axis of the file. A 2D image gets a third."""
    affine, axes = np.eye(4), min(len(steps_mm), 3)
    steps_mm = steps_mm[:axes, :3].T
    affine[: len(steps_mm), :axes], affine[: len(steps_mm), 3] = steps_mm, origin_mm[:3]
    return affine


def data_file_beside(header: Path, name: str) -> Path:
    if not (path := header.parent / name).is_file() or not path.parent.samefile(header.parent):
        raise Refusal(f'its voxels are in "{name}", which is not a file beside it')
    return path
