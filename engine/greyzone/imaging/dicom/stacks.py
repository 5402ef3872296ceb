"""Sorts frames into stacks: parallel images of one series, one to a position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from greyzone.imaging.dicom.headers import Frame, Layout
from greyzone.imaging.geometry import Array

SAME_POSITION_MM = 0.01
COSINE_TOLERANCE = 2e-3
_CHANGES_AT_A_SEAM = 4
"""Consecutive slabs of one pass may overlap by a slice or two."""


def normal_of(layout: Layout) -> Array | None:
    """The unit slice normal, or None unless the orientation is two perpendicular unit vectors."""
    if layout.orientation is None:
        return None
    axes = np.reshape(layout.orientation, (2, 3))
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.02):
        return None
    normal = np.cross(axes[0], axes[1])
    return normal / np.linalg.norm(normal)


def along_normal_mm(frames: list[Frame]) -> Array | None:
    normal = normal_of(frames[0].layout)
    if normal is None or frames[0].position_lps_mm is None:
        return None
    return np.array([frame.position_lps_mm for frame in frames]) @ normal


def sort_into_stacks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    for series in _grouped(frames, _series_key):
        # A file that was copied twice is one image. Careless anonymisers repeat UIDs, so the position counts too.
        unique = {(f.sop_uid or f.source, f.index, f.position_lps_mm, f.number, f.layout.repeat): f for f in series}
        for parallel in _by_orientation(list(unique.values())):
            yield from _one_to_a_position(parallel)


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _series_key(frame: Frame) -> Hashable:
    identity, acquisition, pixels = frame.layout[:3]
    return (
        (identity.patient_id, identity.birth_date, identity.sex, identity.study_uid),
        acquisition.series_uid or Path(str(frame.source)).parent,
        (acquisition.modality, acquisition.localizer, pixels.rows, pixels.columns, pixels.inverted),
        frame.layout.spacing_mm and tuple(round(side, 3) for side in frame.layout.spacing_mm),
        (frame.position_lps_mm is None, frame.layout.orientation is None),
    )


def _by_orientation(frames: list[Frame]) -> list[list[Frame]]:
    clusters: list[list[Frame]] = []
    for same in _grouped(frames, lambda frame: frame.layout.orientation):
        orientation = np.array(same[0].layout.orientation or ())
        for cluster in clusters:
            if np.allclose(orientation, cluster[0].layout.orientation or (), atol=COSINE_TOLERANCE):
                cluster += same
                break
        else:
            clusters.append(same)
    return clusters


def _one_to_a_position(frames: list[Frame]) -> Iterator[list[Frame]]:
    frames = sorted(frames, key=lambda frame: (frame.number or 0, str(frame.source)))
    along_mm = along_normal_mm(frames)
    if along_mm is None or np.ptp(along_mm) < SAME_POSITION_MM:
        yield frames
        return
    places = _places(along_mm)
    if len(set(places)) == len(frames):
        yield from _passes_apart([frames[index] for index in np.argsort(places)])
        return
    for part in range(len(frames[0].layout.repeat)):
        values = [frame.layout.repeat[part] for frame in frames]
        # Some scanners number every rotation as an acquisition; splitting on that would shred the series.
        if 1 < len(set(values)) <= np.bincount(places).max():
            for value in dict.fromkeys(values):
                yield from _one_to_a_position([f for f, own in zip(frames, values, strict=True) if own == value])
            return
    # No tag tells the repeats apart, so each position's first image goes in the first stack, and so on.
    passes: dict[int, list[tuple[int, Frame]]] = defaultdict(list)
    seen: dict[int, int] = defaultdict(int)
    for place, frame in zip(places, frames, strict=True):
        passes[seen[place]].append((place, frame))
        seen[place] += 1
    for placed in passes.values():
        yield [frame for _, frame in sorted(placed, key=lambda pair: pair[0])]


def _passes_apart(ordered: list[Frame]) -> list[list[Frame]]:
    """Two CT passes at offset positions are two breath-holds. MRI interleaves the acquisitions of one image."""
    acquisitions = _grouped(ordered, lambda frame: frame.layout.repeat[-1])
    changes = sum(first.layout.repeat[-1] != second.layout.repeat[-1] for first, second in pairwise(ordered))
    interleaved = changes > _CHANGES_AT_A_SEAM * len(acquisitions)
    return acquisitions if interleaved and ordered[0].layout.acquisition.modality == "CT" else [ordered]


def _places(along_mm: Array) -> list[int]:
    """The rank of each position, equal for positions that coincide."""
    order = np.argsort(along_mm, kind="stable")
    places = np.empty(len(order), int)
    places[order] = np.r_[0, np.cumsum(np.diff(along_mm[order]) > SAME_POSITION_MM)]
    return places.tolist()
