"""Voxels in a geometry."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from greyzone.domain.errors import Refusal
from greyzone.domain.scans import Acquisition, SeriesSummary
from greyzone.imaging.geometry import PLANES, Array, Box, Geometry

MAX_VOXELS = 2**31


@dataclass(frozen=True, slots=True)
class Slices:
    """The images as they were acquired, by distance along their normal, so that it survives cropping and flips."""

    normal_lps: tuple[float, ...]
    positions_mm: tuple[float, ...]
    image_numbers: tuple[int | None, ...]
    gaps_mm: tuple[tuple[float, float], ...] = ()

    @property
    def upright_axis(self) -> int:
        """The axis of an upright array that runs across the images."""
        return 2 - self.normal_lps.index(max(self.normal_lps, key=abs))

    def describe(self, gap_mm: tuple[float, float]) -> str:
        axis = int(np.argmax(np.abs(self.normal_lps)))
        low, high = sorted(np.array(gap_mm) * np.sign(self.normal_lps[axis]))
        return f"slices are missing between {'xyz'[axis]} = {low:.1f} and {high:.1f} mm"


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D image. `voxels[slice, row, column]` holds real values, which are Hounsfield units for CT."""

    voxels: Array
    geometry: Geometry
    acquisition: Acquisition = field(default_factory=Acquisition)
    notices: tuple[str, ...] = ()
    slices: Slices | None = None
    unmeasurable: str = ""
    """Why `geometry` is only a stand-in for display; blank when it is the true one."""
    sides_known: bool = True
    inverted: bool = False
    """Whether low values are shown bright. The voxels themselves are never inverted."""

    def upright(self) -> Self:
        """A view of the same voxels whose axes run closest to superior, posterior and left."""
        order, flips = self.geometry.upright_axes()
        voxels = np.flip(self.voxels.transpose(order), tuple(np.flatnonzero(flips).tolist()))
        return replace(self, voxels=voxels, geometry=self.geometry.reoriented(order, flips))

    def cropped(self, box: Box) -> Self:
        return replace(self, voxels=self.voxels[box], geometry=self.geometry.cropped(box))

    def survey(self, side: int = 48) -> Array:
        """An even spread of the voxels, for statistics that need not read them all."""
        return np.array(self.voxels[tuple(slice(None, None, max(1, size // side)) for size in self.voxels.shape)])

    def nonzero_box(self, margin_mm: ArrayLike = 0.0) -> Box:
        occupied = [np.flatnonzero(self.voxels.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        return self.geometry.box_around([axis[0] for axis in occupied], [axis[-1] for axis in occupied], margin_mm)

    def nonzero_mm3(self) -> float:
        return float(np.count_nonzero(self.voxels) * self.geometry.voxel_mm3)

    def nonzero_lps_mm(self) -> Array:
        return self.geometry.to_lps(np.argwhere(self.voxels))

    def nonzero_middle_lps_mm(self) -> Array:
        return self.geometry.cropped(self.nonzero_box()).centre_lps_mm

    def image_number(self, point_lps_mm: ArrayLike) -> int | None:
        """The number of the acquired image through a point; None in a gap, or where the files have no numbers."""
        if self.slices is None:
            return None
        distances_mm = np.abs(np.array(self.slices.positions_mm) - np.dot(point_lps_mm, self.slices.normal_lps))
        nearest = int(distances_mm.argmin())
        in_gap = distances_mm[nearest] > 0.75 * self._slice_step_mm(self.slices)
        return None if in_gap else self.slices.image_numbers[nearest]

    def gap_beside(self, points_lps_mm: Array) -> str:
        """Names a gap that the points cross or border, since a lesion could go on inside it; else blank."""
        if self.slices is None:
            return ""
        along_mm = points_lps_mm @ self.slices.normal_lps
        reach_mm = self._slice_step_mm(self.slices) / 2
        for start_mm, end_mm in self.slices.gaps_mm:
            if along_mm.max() + reach_mm > start_mm and along_mm.min() - reach_mm < end_mm:
                return self.slices.describe((start_mm, end_mm))
        return ""

    def _slice_step_mm(self, slices: Slices) -> float:
        return float(np.abs(self.geometry.steps_lps_mm @ slices.normal_lps).max())

    def summary(self) -> SeriesSummary:
        order, _ = self.geometry.upright_axes()
        head_foot, front_back, left_right = self.geometry.spacing_mm[list(order)].tolist()
        return SeriesSummary(
            self.acquisition,
            images=len(self.slices.positions_mm) if self.slices else self.geometry.shape[0],
            spacing_mm=(head_foot, front_back, left_right),
            plane=PLANES[order.index(0)],
            complete=not (self.slices and self.slices.gaps_mm),
            measurable=not self.unmeasurable,
        )

    def digest(self) -> str:
        """Equal for equal voxels in equal places, whatever files they came from."""
        digest = hashlib.sha256(np.ascontiguousarray(self.voxels).data)
        digest.update(json.dumps([self.geometry.shape, (self.geometry.affine.round(2) + 0.0).tolist()]).encode())
        return digest.hexdigest()

    def header(self) -> dict[str, Any]:
        """Everything but the voxels, as JSON values."""
        return {
            "affine": self.geometry.affine.tolist(),
            "acquisition": asdict(self.acquisition),
            "notices": self.notices,
            "slices": self.slices and asdict(self.slices),
            "unmeasurable": self.unmeasurable,
            "sides_known": self.sides_known,
            "inverted": self.inverted,
        }

    @classmethod
    def from_header(cls, voxels: Array, header: dict[str, Any]) -> Self:
        slices = header["slices"]
        return cls(
            voxels,
            Geometry((voxels.shape[0], voxels.shape[1], voxels.shape[2]), np.array(header["affine"])),
            Acquisition(**header["acquisition"]),
            tuple(header["notices"]),
            slices and Slices(**{name: tuple(values) for name, values in slices.items()}),
            header["unmeasurable"],
            header["sides_known"],
            header["inverted"],
        )


def refuse_oversize(shape: ArrayLike) -> None:
    """Call with the header's shape, before allocating."""
    if np.prod(np.asarray(shape, float)) > MAX_VOXELS:
        size = " × ".join(str(side) for side in np.asarray(shape))
        raise Refusal(f"{size} voxels is over the limit of {MAX_VOXELS:,} in one volume")
