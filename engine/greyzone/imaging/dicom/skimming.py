"""Skims a header's raw values, several times as fast as pydicom parses them. It decodes nothing.

It only has to recognise a file as one more of a series that pydicom has already read, so it gives up on anything
unusual.
"""

import struct
from collections.abc import Container

from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

SKIMMED_BYTES = 16_384
TRANSFER_SYNTAX = 0x00020010
_FIRST_ELEMENT = 132
_PIXEL_DATA, _ITEM_GROUP, _UNDEFINED_LENGTH = 0x7FE00010, 0xFFFE, 0xFFFFFFFF
_IMPLICIT_VR = b"1.2.840.10008.1.2"
_LONG_VRS = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}
_element, _length = struct.Struct("<HH2sH").unpack_from, struct.Struct("<I").unpack_from


def skim(start: bytes, wanted: Container[int]) -> tuple[dict[int, bytes], int] | None:
    """The wanted top-level values of a little-endian file, and the offset of its pixel data."""
    values: dict[int, bytes] = {}
    place, depth, implicit = _FIRST_ELEMENT, 0, False
    while place + 12 <= len(start):
        group, number, vr, length = _element(start, place)
        tag = group << 16 | number
        if tag == _PIXEL_DATA and not depth:
            return values, place
        place += 8
        if group == _ITEM_GROUP or (implicit and group != 2):
            (length,) = _length(start, place - 4)
        elif vr in _LONG_VRS:
            (length,), place = _length(start, place), place + 4
        if not depth and tag in wanted:
            values[tag] = start[place : place + length]
            implicit = implicit or (tag == TRANSFER_SYNTAX and values[tag].rstrip(b"\0 ") == _IMPLICIT_VR)
        if length == _UNDEFINED_LENGTH:
            depth += 1
        elif group == _ITEM_GROUP and number != 0xE000:
            depth -= 1
        else:
            place += length
    return None
