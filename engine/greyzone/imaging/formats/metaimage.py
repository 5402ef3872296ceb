"""MetaImage: lines of `key = value`, then the voxels, there or in a second file."""

import math
import zlib
from pathlib import Path

import numpy as np

from greyzone.domain.errors import Refusal
from greyzone.imaging.formats.stored import Stored, affine_of, data_file_beside, slices_rows_columns
from greyzone.imaging.geometry import Array

_TYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4"}
_TYPES |= {"ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"}
_HEADER_BYTES = 2**20


def read(path: Path) -> Stored:
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            if not (line := file.readline(_HEADER_BYTES)) or file.tell() > _HEADER_BYTES:
                raise ValueError("its header has no end")
            key, _, value = line.decode(errors="surrogateescape").partition("=")
            fields[key.strip()] = value.strip()
        start = file.tell()

    def numbers(default: Array, *keys: str) -> Array:
        text = next((fields[key] for key in keys if key in fields), None)
        return default if text is None else np.array(text.split(), float).reshape(default.shape)

    def stated(key: str, default: str = "F") -> bool:
        return fields.get(key, default)[0] in "Tt1"

    sizes = tuple(map(int, fields["DimSize"].split()))
    shape = slices_rows_columns((*sizes, *[1] * (len(sizes) == 2), int(fields.get("ElementNumberOfChannels", 1))))
    if not stated("BinaryData", "T"):
        raise Refusal("its voxels are written as text; save it as binary")
    order = ">" if stated("BinaryDataByteOrderMSB") or stated("ElementByteOrderMSB") else "<"
    word = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_")])
    if fields["ElementDataFile"].upper() != "LOCAL":
        path, start = data_file_beside(path, fields["ElementDataFile"]), 0
    length, skipped = math.prod(shape) * word.itemsize, int(fields.get("HeaderSize", 0))
    start = path.stat().st_size - length if skipped < 0 else skipped or start
    if stated("CompressedData"):
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        voxels = np.frombuffer(
            bytearray(stream.decompress(np.fromfile(path, "u1", offset=start).data, length + 1)), word
        )
        whole = stream.eof
    else:
        whole = path.stat().st_size == start + length
        voxels = np.fromfile(path, word, length // word.itemsize if whole else 0, offset=start)
    if not whole or voxels.nbytes != length:
        raise ValueError("its voxels do not match the size in its header")
    directions = numbers(np.eye(len(sizes)), "TransformMatrix", "Rotation", "Orientation")
    steps_mm = directions * numbers(np.ones(len(sizes)), "ElementSpacing", "ElementSize")[:, None]
    return Stored(
        voxels.reshape(shape), affine_of(steps_mm, numbers(np.zeros(len(sizes)), "Offset", "Position", "Origin"))
    )
