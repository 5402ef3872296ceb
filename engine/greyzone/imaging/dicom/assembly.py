"""Builds a volume from a stack: decodes its files in threads, then places the slices in the patient."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.domain.scans import Skipped
from greyzone.imaging.dicom.headers import Frame
from greyzone.imaging.dicom.pixels import has_integer_rescale, stored_frames, write_real_values
from greyzone.imaging.dicom.stacks import SAME_POSITION_MM, along_normal_mm, normal_of
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.sources import Opener, SourceFile
from greyzone.imaging.volume import Slices, Volume, refuse_oversize

SPACING_NOISE = 0.01
POSITION_ROUNDING_MM = 0.1
"""Some scanners write positions with one decimal."""
_TILT_NOTICE_DEGREES = 0.5
_MAX_THREADS = 8


def assemble(frames: list[Frame], skipped: list[Skipped]) -> Volume:
    """A file that cannot be decoded is added to `skipped`, and its slices count as missing."""
    pixels = frames[0].layout.pixels
    refuse_oversize((len(frames), pixels.rows, pixels.columns))
    try:
        narrow = all(has_integer_rescale(frame.layout) for frame in frames)
        voxels, failures = _decode(frames, np.int16 if narrow else np.float32)
    except OverflowError:
        voxels, failures = _decode(frames, np.float32)
    skipped += [Skipped(str(source), reason) for source, reason in failures.items()]
    decoded = np.array([frame.source not in failures for frame in frames])
    if not decoded.any():
        raise Refusal(f"none of its images can be decoded: {next(iter(failures.values()))}")
    volume = _placed(voxels if decoded.all() else voxels[decoded], frames, decoded)
    notices = tuple(f"{source.name} was set aside: {reason}." for source, reason in failures.items())
    return replace(volume, notices=notices + volume.notices)


def _decode(frames: list[Frame], dtype: Any) -> tuple[Array, dict[SourceFile, str]]:
    pixels = frames[0].layout.pixels
    voxels = np.empty((len(frames), pixels.rows, pixels.columns), dtype)
    wanted: dict[SourceFile, dict[int, int]] = defaultdict(dict)
    for place, frame in enumerate(frames):
        wanted[frame.source][frame.index] = place

    def decode_file(source: SourceFile) -> str:
        places = dict(wanted[source])
        first = frames[next(iter(places.values()))]
        try:
            with opener.open(source) as file:
                for index, stored in enumerate(stored_frames(file, first.pixel_offset, first.layout.pixels)):
                    if (place := places.pop(index, None)) is not None:
                        write_real_values(stored, frames[place].layout, voxels[place])
        except OverflowError:
            raise
        except Refusal as error:
            return str(error)
        except Exception as error:  # Each codec has its own errors for damaged data.
            return f"its pixels cannot be decoded ({error})"
        return "the file is cut short" if places else ""

    with Opener() as opener, ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        reasons = dict(zip(wanted, pool.map(decode_file, wanted), strict=True))
    return voxels, {source: reason for source, reason in reasons.items() if reason}


def _placed(voxels: Array, listed: list[Frame], decoded: Array) -> Volume:
    frames = [frame for frame, good in zip(listed, decoded, strict=True) if good]
    layout = frames[0].layout
    along_mm, normal = along_normal_mm(frames), normal_of(layout)
    if along_mm is None or normal is None or not layout.spacing_mm or min(layout.spacing_mm) <= 0:
        return _for_display_only(voxels, frames, "the images have no position, orientation or pixel size")
    if np.ptp(along_mm) < SAME_POSITION_MM:
        reason = "all the images lie at one position" if len(frames) > 1 else "the series has a single image"
        return _for_display_only(voxels, frames, reason)

    # The tilt tag's sign varies by vendor, so use the positions.
    positions = np.array([frame.position_lps_mm for frame in frames])
    travel = (positions[-1] - positions[0]) / (along_mm[-1] - along_mm[0])
    stray_mm = np.abs(positions - positions[0] - np.outer(along_mm - along_mm[0], travel)).max()
    if stray_mm > max(min(layout.spacing_mm) / 2, POSITION_ROUNDING_MM):
        return _for_display_only(voxels, frames, "the images do not lie along one line")

    # Files that failed to decode still tell the true spacing, and where the scan really ends.
    listed_mm = np.array([frame.position_lps_mm for frame in listed]) @ normal
    step_mm, tolerance_mm = _nominal_step_mm(listed_mm)
    bounds_mm = np.r_[listed_mm[0] - step_mm, along_mm, listed_mm[-1] + step_mm]
    gaps = np.flatnonzero(np.diff(bounds_mm) > step_mm + tolerance_mm)
    slices = Slices(
        tuple(normal.tolist()),
        tuple(along_mm.tolist()),
        tuple(frame.number for frame in frames),
        tuple((float(bounds_mm[gap]), float(bounds_mm[gap + 1])) for gap in gaps),
    )
    notices = [f"{_sentence(slices.describe(gap))} Nothing is measured across them." for gap in slices.gaps_mm[:3]]
    places = (along_mm - along_mm[0]) / step_mm
    if np.abs(places - np.arange(len(places))).max() * step_mm > tolerance_mm:
        on_grid = np.abs(places - np.rint(places)) * step_mm <= tolerance_mm
        voxels = _onto_even_slices(voxels, np.where(on_grid, np.rint(places), places))
        notices.append(f"The slices are unevenly spaced, and are interpolated to {step_mm:.3g} mm at true positions.")
    if (tilt_degrees := np.degrees(np.arccos(min(1.0, 1 / np.linalg.norm(travel))))) > _TILT_NOTICE_DEGREES:
        notices.append(f"The gantry was tilted by {tilt_degrees:.0f}°; positions and volumes allow for it.")
    along_row, along_column = np.reshape(layout.orientation or (), (2, 3))
    steps = [travel * step_mm, along_column * layout.spacing_mm[0], along_row * layout.spacing_mm[1]]
    geometry = Geometry.from_steps(voxels.shape, positions[0], steps)
    return Volume(voxels, geometry, layout.acquisition, tuple(notices), slices, inverted=layout.pixels.inverted)


def _nominal_step_mm(along_mm: Array) -> tuple[float, float]:
    """The usual distance between slices, and how far a position may stray from it by rounding alone."""
    steps_mm = np.diff(along_mm)
    usual_mm = float(np.quantile(steps_mm, 0.5, method="lower"))
    tolerance_mm = max(SPACING_NOISE * usual_mm, min(POSITION_ROUNDING_MM * 1.01, usual_mm / 4))
    return float(steps_mm[np.abs(steps_mm - usual_mm) <= tolerance_mm].mean()), tolerance_mm


def _onto_even_slices(voxels: Array, places: Array) -> Array:
    shape = (int(places[-1]) + 1, *voxels.shape[1:])
    refuse_oversize(shape)
    even = np.empty(shape, voxels.dtype)
    for place, source in enumerate(np.interp(np.arange(len(even)), places, np.arange(len(places)))):
        below, share = int(source), source % 1
        blend = voxels[below] * (1 - share) + voxels[below + 1] * share if share else voxels[below]
        even[place] = np.rint(blend) if even.dtype == np.int16 else blend
    return even


def _for_display_only(voxels: Array, frames: list[Frame], reason: str) -> Volume:
    layout = frames[0].layout
    spacing_mm = layout.spacing_mm if layout.spacing_mm and min(layout.spacing_mm) > 0 else (1.0, 1.0)
    return Volume(
        voxels,
        Geometry.axial(voxels.shape, (1.0, *spacing_mm)),
        layout.acquisition,
        (f"{_sentence(reason)} The series can be viewed but not measured.",),
        Slices((0.0, 0.0, 1.0), tuple(map(float, range(len(frames)))), tuple(frame.number for frame in frames)),
        unmeasurable=reason,
        sides_known=False,
        inverted=layout.pixels.inverted,
    )


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
