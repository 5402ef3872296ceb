"""The unit that is measured, scored, stored and trained on."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.masks import mask_on
from greyzone.imaging.volume import Volume

MARGIN_MM = 20.0


@dataclass(frozen=True, eq=False)
class Sample:
    """An outline with the upright voxels around it. It outlives the scan that it was cut from."""

    image: Volume
    mask: Array
    """Labels (uint8) on the grid of `image`."""
    facts: Mapping[str, float] = field(default_factory=dict)
    """What the task needs that these voxels do not show, such as the size of the head."""

    @classmethod
    def cut(cls, volume: Volume, mask: Volume, facts: Mapping[str, float] | None = None) -> Self:
        """The part of `volume` around `mask`, which may lie on any grid."""
        volume, outlined = volume.upright(), mask.nonzero_lps_mm()
        if not len(outlined):
            raise Refusal("the outline is empty")
        if not volume.geometry.contains(outlined):
            raise Refusal("the outline lies partly or wholly outside the scan")
        if gap := volume.gap_beside(outlined):
            raise Refusal(f"{gap}. Import the complete series")
        indices = volume.geometry.to_index(outlined).round(2)
        image = volume.cropped(volume.geometry.box_around(indices.min(axis=0), indices.max(axis=0), MARGIN_MM))
        labels = mask_on(mask, image.geometry)
        if not labels.any():
            raise Refusal("the outline is smaller than one voxel of the scan")
        return cls(replace(image, voxels=np.array(image.voxels, order="C")), labels, facts or {})

    @classmethod
    def of_facts(cls, facts: Mapping[str, float]) -> Self:
        """A case known only by numbers that another program measured."""
        nothing = np.zeros((0, 0, 0), np.uint8)
        return cls(Volume(nothing, Geometry.axial(nothing.shape, (1, 1, 1))), nothing, facts)

    @property
    def has_image(self) -> bool:
        return self.mask.size > 0

    @property
    def outline(self) -> Volume:
        return Volume(self.mask, self.image.geometry)

    @property
    def centre_lps_mm(self) -> Array:
        return self.outline.nonzero_lps_mm().mean(axis=0)

    def to_bytes(self) -> bytes:
        header = json.dumps({"image": self.image.header(), "facts": dict(self.facts)}).encode()
        arrays = {"voxels": self.image.voxels, "mask": self.mask, "header": np.frombuffer(header, np.uint8)}
        return zlib.compress(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}), level=1)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = load(zlib.decompress(stored))
        header = json.loads(arrays["header"].tobytes())
        return cls(Volume.from_header(arrays["voxels"], header["image"]), arrays["mask"], header["facts"])
