"""Reads another program's DICOM Segmentation."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels.utils import iter_pixels

from greyzone.domain.coding import SegmentTerms
from greyzone.domain.errors import Refusal
from greyzone.imaging.dicom.headers import flattened_groups
from greyzone.imaging.dicom.stacks import COSINE_TOLERANCE
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.sources import Opener, SourceFile
from greyzone.imaging.volume import Volume, refuse_oversize

_ON_SLICE = 0.1
"""How far from a slice a frame may lie, in slices."""


class SegFile:
    """Raises a Refusal for anything wrong with the file."""

    def __init__(self, source: SourceFile) -> None:
        try:
            with Opener() as opener, opener.open(source) as file:
                dataset = dcmread(cast(Any, file), force=True)
            refuse_oversize((dataset.Rows, dataset.Columns))
            self.study_uid = str(dataset.StudyInstanceUID)
            self.series_uids = [str(own.SeriesInstanceUID) for own in dataset.get("ReferencedSeriesSequence") or ()]
            self.program = str(dataset.get("ManufacturerModelName") or dataset.get("Manufacturer") or "another program")
            self.terms = {int(item.SegmentNumber): _terms(item) for item in dataset.SegmentSequence}
            self._planes: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
            self._read_planes(dataset)
        except Refusal:
            raise
        except Exception as error:  # pydicom has no one error for a damaged file.
            raise Refusal(f"the segmentation cannot be read ({error})") from error

    def _read_planes(self, dataset: Dataset) -> None:
        """Keeps, for each segment, the position of each frame and the indices of its pixels."""
        shared = flattened_groups((dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0])
        fractional = dataset.SegmentationType == "FRACTIONAL"
        for groups, pixels in zip(dataset.PerFrameFunctionalGroupsSequence, _frames(dataset), strict=True):
            tags = shared | flattened_groups(groups)
            if dataset.SegmentationType != "LABELMAP":
                inside = pixels >= (dataset.MaximumFractionalValue / 2 if fractional else 1)
                pixels = inside * np.uint16(tags["ReferencedSegmentNumber"])
            for number in np.unique(pixels[pixels > 0]).tolist():
                self._planes[number].append(
                    (np.array(tags["ImagePositionPatient"], float), np.argwhere(pixels == number))
                )
            across, down = np.array(tags["ImageOrientationPatient"], float).reshape(2, 3)
            self._in_plane_mm = np.array([down, across]) * np.array(tags["PixelSpacing"], float)[:, None]
            self._normal = np.cross(across, down)
            self._spacing_mm = abs(float(tags.get("SpacingBetweenSlices") or 0))
            self._thickness_mm = float(tags.get("SliceThickness") or 0)
        if self._planes and not abs(np.linalg.det([self._normal, *self._in_plane_mm])) > 0:
            raise Refusal("the segmentation has no valid orientation or pixel size")

    def masks(self, series: Geometry) -> Iterator[tuple[SegmentTerms, Volume]]:
        """Each segment that is not empty, on its own grid."""
        for number, terms in self.terms.items():
            if not (planes := self._planes[number]):
                continue
            positions = np.array([position for position, _ in planes])
            steps = np.array([self._slice_step_mm(positions, series), *self._in_plane_mm])
            offsets = (positions - positions[0]) @ np.linalg.inv(steps)
            if not np.abs(offsets - offsets.round()).max() <= _ON_SLICE:
                raise Refusal(f'the frames of the segment "{terms.label}" do not lie on one grid')
            indices = np.vstack(
                [
                    np.pad(own, ((0, 0), (1, 0))) + offset.round()
                    for (_, own), offset in zip(planes, offsets, strict=True)
                ]
            )
            first = indices.min(axis=0) - 1
            refuse_oversize(shape := indices.max(axis=0) - first + 2)
            voxels = np.zeros(shape.astype(int), np.uint8)
            voxels[tuple((indices - first).astype(int).T)] = 1
            yield terms, Volume(voxels, Geometry.from_steps(voxels.shape, positions[0] + first @ steps, steps))

    def _slice_step_mm(self, positions: Array, series: Geometry) -> Array:
        """The series' own where the frames lie on its slices, since only that carries a gantry tilt."""
        step_mm = abs(series.steps_lps_mm[0] @ self._normal)
        parallel = np.abs(series.steps_lps_mm[1:] @ self._normal / series.spacing_mm[1:]).max() < COSINE_TOLERANCE
        slices = series.to_index(positions)[:, 0]
        on_slices = parallel and np.abs(slices - slices.round()).max() <= _ON_SLICE
        if on_slices and (not self._spacing_mm or abs(self._spacing_mm - step_mm) <= _ON_SLICE * step_mm):
            return series.steps_lps_mm[0]
        if not (spacing_mm := self._spacing_mm or self._thickness_mm) > 0:
            raise Refusal("the segmentation does not state how far apart its frames are")
        return self._normal * spacing_mm


def _frames(dataset: Dataset) -> Iterator[Array]:
    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(dataset)
        return
    # One-bit frames follow each other with no padding, and pydicom's iterator expects each to start on a byte.
    packed, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, size * len(dataset.PerFrameFunctionalGroupsSequence), size):
        bits = np.unpackbits(packed[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)


def _terms(item: Dataset) -> SegmentTerms:
    label = str(item.get("SegmentLabel") or f"Segment {item.SegmentNumber}")
    meanings = [str(element.value) for element in item.iterall() if element.keyword == "CodeMeaning"]
    category = (item.get("SegmentedPropertyCategoryCodeSequence") or [Dataset()])[0].get("CodeValue", "")
    return SegmentTerms(label, str(category), " ".join([label, *meanings]).lower())
