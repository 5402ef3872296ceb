"""Whole volumes in one file: NIfTI, Analyze, MGZ, MetaImage and NRRD."""

import shutil
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.domain.files import drafted
from greyzone.imaging.formats.stored import RAS_LPS, Stored
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.sources import Opener, SourceFile
from greyzone.imaging.volume import Volume

_FORMATS = dict.fromkeys((".nii", ".nii.gz", ".hdr", ".mgz", ".mgh"), "nifti")
_FORMATS |= {".mha": "metaimage", ".mhd": "metaimage", ".nrrd": "nrrd", ".nhdr": "nrrd"}
_HEADER_ONLY_SUFFIXES = (".hdr", ".mhd", ".nhdr")
DATA_SUFFIXES = (".img", ".raw", ".zraw", ".raw.gz", ".img.gz")
"""The voxel half of a two-file format."""
_REVERSED_AXES = [2, 1, 0, 3]


def volume_suffix(name: str) -> str:
    return next((suffix for suffix in _FORMATS if name.lower().endswith(suffix)), "")


def data_files(source: SourceFile) -> list[str]:
    """The files beside a header that hold its voxels."""
    if volume_suffix(source.name) not in _HEADER_ONLY_SUFFIXES or source.member:
        return []
    return [str(data) for suffix in DATA_SUFFIXES if (data := Path(source.path).with_suffix(suffix)).is_file()]


def read_volume_file(source: SourceFile) -> Volume:
    suffix = volume_suffix(source.name)
    # Imported on first use, since the window must open without their libraries.
    read = import_module(f"greyzone.imaging.formats.{_FORMATS[suffix]}").read
    try:
        if not source.member:
            return _checked(read(Path(source.path)))
        if suffix in _HEADER_ONLY_SUFFIXES:
            raise Refusal("a header with a separate data file cannot be read inside a zip; unpack it first")
        with tempfile.TemporaryDirectory() as folder, Opener() as opener, opener.open(source) as packed:
            path = Path(folder, f"volume{suffix}")
            with path.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            return _checked(read(path))
    except Refusal:
        raise
    except Exception as error:  # Each reader has its own errors for damaged files.
        cause = str(error).strip().splitlines() or [type(error).__name__]
        raise Refusal(f"the file is damaged or is not a {suffix} volume ({cause[-1].strip()})") from error


def _checked(stored: Stored) -> Volume:
    voxels, affine, notices = stored.voxels, stored.affine[:, _REVERSED_AXES], list(stored.notices)
    if not stored.sides_known:
        notices.append("The file does not state its orientation, so left and right are unknown.")
    if voxels.dtype.kind not in "iuf":
        raise Refusal("its voxels are colours or complex numbers, not a scan")
    if voxels.dtype.name not in ("uint8", "int16"):
        voxels = voxels.astype(np.float32)
        if not (finite := np.isfinite(voxels)).all():
            if not finite.any():
                raise Refusal("none of its voxels is a number")
            voxels[~finite] = voxels[finite].min()
            notices.append(f"{np.count_nonzero(~finite):,} voxels are not numbers, and are read as background.")
    voxels = np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("="))
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-9:
        reason = "the file has no valid voxel size"
        notices.append("The file has no valid voxel size. It can be viewed but not measured.")
        geometry = Geometry.axial(voxels.shape, (1, 1, 1))
        return Volume(voxels, geometry, notices=tuple(notices), unmeasurable=reason, sides_known=False)
    geometry = Geometry((voxels.shape[0], voxels.shape[1], voxels.shape[2]), affine)
    return Volume(voxels, geometry, notices=tuple(notices), sides_known=stored.sides_known)


def write_nifti(volume: Volume, path: Path) -> None:
    import nibabel

    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise Refusal(f"Cannot write {path}: the name must end in .nii.gz or .nii.")
    if volume.unmeasurable:
        raise Refusal(f"Cannot write {path}: {volume.unmeasurable}, and NIfTI would state a geometry that is untrue.")
    affine = RAS_LPS @ volume.geometry.affine[:, _REVERSED_AXES]
    image: Any = nibabel.Nifti1Image(volume.voxels.T, affine)
    image.header.set_xyzt_units("mm")
    directions = volume.geometry.steps_lps_mm / volume.geometry.spacing_mm[:, None]
    # A qform cannot hold shear, and one that differs from the sform misleads the readers that prefer it.
    rigid = np.allclose(directions @ directions.T, np.eye(3), atol=1e-4)
    image.set_qform(affine, code=int(rigid and volume.sides_known))
    image.set_sform(affine, code=int(volume.sides_known))
    with drafted(path) as draft:
        nibabel.save(image, draft)
