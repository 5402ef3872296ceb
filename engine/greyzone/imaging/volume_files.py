"""Whole volumes in one file: NIfTI, Analyze, MGZ, MetaImage and NRRD."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.domain.files import drafted
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.sources import Opener, SourceFile
from greyzone.imaging.volume import Volume, refuse_oversize

_NIBABEL_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".mgz", ".mgh")
_ITK_SUFFIXES = (".mha", ".mhd", ".nrrd", ".nhdr")
_HEADER_ONLY_SUFFIXES = (".hdr", ".mhd", ".nhdr")
DATA_SUFFIXES = (".img", ".raw", ".zraw", ".raw.gz", ".img.gz")
"""The voxel half of a two-file format."""
_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSED_AXES = [2, 1, 0, 3]
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_FORM_CONFLICT_MM = 0.05


def volume_suffix(name: str) -> str:
    return next((suffix for suffix in _NIBABEL_SUFFIXES + _ITK_SUFFIXES if name.lower().endswith(suffix)), "")


def data_files(source: SourceFile) -> list[str]:
    """The files beside a header that hold its voxels."""
    if volume_suffix(source.name) not in _HEADER_ONLY_SUFFIXES or source.member:
        return []
    return [str(data) for suffix in DATA_SUFFIXES if (data := Path(source.path).with_suffix(suffix)).is_file()]


def read_volume_file(source: SourceFile) -> Volume:
    suffix = volume_suffix(source.name)
    read = _read_with_itk if suffix in _ITK_SUFFIXES else _read_with_nibabel
    try:
        if not source.member:
            return read(source.path)
        if suffix in _HEADER_ONLY_SUFFIXES:
            raise Refusal("a header with a separate data file cannot be read inside a zip; unpack it first")
        with tempfile.TemporaryDirectory() as folder, Opener() as opener, opener.open(source) as packed:
            path = Path(folder, f"volume{suffix}")
            with path.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            return read(str(path))
    except Refusal:
        raise
    except Exception as error:  # Each reader has its own errors for damaged files.
        cause = str(error).strip().splitlines() or [type(error).__name__]
        raise Refusal(f"the file is damaged or is not a {suffix} volume ({cause[-1].strip()})") from error


def _read_with_nibabel(path: str) -> Volume:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    _check_shape(image.shape)
    affine, sides_known, notices = image.affine.copy(), True, []
    if isinstance(image, nibabel.Nifti1Pair):
        header: Any = image.header
        sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
        sides_known = sform is not None or qform is not None
        if sform is not None and qform is not None and not np.allclose(sform, qform, atol=_FORM_CONFLICT_MM):
            notices.append("The file's sform and qform disagree; the sform is used.")
        affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    elif isinstance(image, nibabel.AnalyzeImage):
        sides_known = False
    if not sides_known:
        notices.append("The file does not state its orientation, so left and right are unknown.")
    voxels = np.asanyarray(image.dataobj).reshape((*image.shape, 1)[:3], order="F").T
    return _checked(voxels, (_RAS_LPS @ affine)[:, _REVERSED_AXES], notices, sides_known=sides_known)


def _read_with_itk(path: str) -> Volume:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(path)
    reader.ReadImageInformation()
    size = reader.GetSize()
    _check_shape((*size, reader.GetNumberOfComponents()) if len(size) > 2 else (*size, 1))
    spatial = min(len(size), 3)
    affine = np.eye(4)
    directions = np.reshape(reader.GetDirection(), (len(size), len(size))) * reader.GetSpacing()
    affine[:spatial, :spatial] = directions[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    voxels = SimpleITK.GetArrayFromImage(reader.Execute()).reshape((*size, 1)[2::-1])
    return _checked(voxels, affine[:, _REVERSED_AXES], [], sides_known=True)


def _check_shape(shape: tuple[int, ...]) -> None:
    refuse_oversize(shape)
    if len(shape) < 2 or min(shape) < 1:
        raise Refusal("it holds no image")
    if any(size > 1 for size in shape[3:]):
        raise Refusal(f"it holds {np.prod(shape[3:])} volumes or channels; save the one to review as a 3D file")


def _checked(voxels: Array, affine: Array, notices: list[str], *, sides_known: bool) -> Volume:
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
    return Volume(voxels, geometry, notices=tuple(notices), sides_known=sides_known)


def write_nifti(volume: Volume, path: Path) -> None:
    import nibabel

    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise Refusal(f"Cannot write {path}: the name must end in .nii.gz or .nii.")
    if volume.unmeasurable:
        raise Refusal(f"Cannot write {path}: {volume.unmeasurable}, and NIfTI would state a geometry that is untrue.")
    affine = _RAS_LPS @ volume.geometry.affine[:, _REVERSED_AXES]
    image: Any = nibabel.Nifti1Image(volume.voxels.T, affine)
    image.header.set_xyzt_units("mm")
    directions = volume.geometry.steps_lps_mm / volume.geometry.spacing_mm[:, None]
    # A qform cannot hold shear, and one that differs from the sform misleads the readers that prefer it.
    rigid = np.allclose(directions @ directions.T, np.eye(3), atol=1e-4)
    image.set_qform(affine, code=int(rigid and volume.sides_known))
    image.set_sform(affine, code=int(volume.sides_known))
    with drafted(path) as draft:
        nibabel.save(image, draft)
