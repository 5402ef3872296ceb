"""Inputs for the benchmarks, made once in a temporary folder."""

import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from pydicom import dcmread, uid

from support import DATA

_SCRATCH = tempfile.TemporaryDirectory(prefix="greyzone-benchmarks-")
SCRATCH = Path(_SCRATCH.name)
NODULE_LPS_MM = (-47.51, -30.35, -169.0)


def chest_300(date="20000101"):
    return chest_of(300, date)


@cache
def chest_of(slices, date="20000101"):
    """A real chest with its real headers, interpolated to uncompressed slices. Other dates are shifted a little."""
    with zipfile.ZipFile(DATA / "lidc-scans" / "LIDC-IDRI-0003.zip") as archive:
        images = sorted(
            (dcmread(archive.open(name)) for name in archive.namelist()), key=lambda i: float(i.ImagePositionPatient[2])
        )
    planes, heights = (
        [image.pixel_array for image in images],
        [float(image.ImagePositionPatient[2]) for image in images],
    )
    (folder := SCRATCH / f"{date}-{slices}").mkdir()
    image, shift = images[0], 0 if date == "20000101" else 5
    image.StudyDate, image.StudyInstanceUID, image.SeriesInstanceUID = date, uid.generate_uid(), uid.generate_uid()
    for number, place in enumerate(np.linspace(0, len(images) - 1.001, slices)):
        blend = planes[int(place)] * (1 - place % 1) + planes[int(place) + 1] * (place % 1)
        image.PixelData = np.roll(blend, shift, axis=1).astype(np.int16).tobytes()
        image.ImagePositionPatient[2] = f"{np.interp(place, range(len(images)), heights):.3f}"
        image.InstanceNumber, image.SOPInstanceUID, image.SliceThickness = number + 1, uid.generate_uid(), 1.25
        image.save_as(folder / f"{number:04d}.dcm")
    return folder
