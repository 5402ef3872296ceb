"""MedMNIST-style `.npz` files."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from greyzone.cohorts.folds import patient_folds
from greyzone.domain.errors import Refusal
from greyzone.experiments.cohort import Split, rotating_splits
from greyzone.experiments.design import Settings
from greyzone.imaging.geometry import Array

MAX_UNPACKED_BYTES = 4 * 10**9
_SIDE = 28
_PARTS = ("train_", "val_", "test_")
_CHANNELS_AT_MOST = 4


def read_pictures(path: Path) -> tuple[Tensor, Array, Split]:
    """Standardised (cases, channels, 28, 28), their classes, and the file's own split or else a new one.

    The slices of a 3D set become channels.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB")
        with np.load(path) as arrays:
            parts = ("",) if "images" in arrays else _PARTS
            images, labels = ([arrays[part + kind] for part in parts] for kind in ("images", "labels"))
        if any(
            own.size != len(pictures) or pictures.ndim not in (3, 4)
            for pictures, own in zip(images, labels, strict=True)
        ):
            raise ValueError("it must hold one label for each 2D or 3D picture")
        stack, classes = np.concatenate(images), np.concatenate([own.ravel() for own in labels]).astype(int)
    except (KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        layout = "images and labels, or train_, val_ and test_ of each"
        raise Refusal(f"Cannot read {path}: {error.args[0]}. It needs the arrays {layout}.") from error
    if len(parts) == 1:
        split = next(rotating_splits(patient_folds(np.arange(len(classes)), classes), Settings()))
    else:
        split = Split("", *np.split(np.arange(len(classes)), np.cumsum([len(own) for own in labels])[:-1]))
    pictures = torch.from_numpy(stack[:, None] if stack.ndim == 3 else stack)
    if stack.ndim == 4 and stack.shape[-1] <= _CHANNELS_AT_MOST:
        pictures = pictures.movedim(-1, 1)
    pictures = torch.cat([functional.adaptive_avg_pool2d(part.float(), _SIDE) for part in pictures.split(1024)])
    seen = pictures[split.training]
    return ((pictures - seen.mean()) / (seen.std() + 1e-6)).contiguous(), classes, split
