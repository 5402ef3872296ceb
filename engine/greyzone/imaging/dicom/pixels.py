"""Decodes the pixels of one DICOM file into real values."""

import struct
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import imagecodecs
import numpy as np
from pydicom import dcmread, uid
from pydicom.encaps import generate_frames

from greyzone.domain.errors import Refusal
from greyzone.imaging.dicom.headers import Layout, PixelFormat
from greyzone.imaging.geometry import Array

AIR_HU = -1024
PADDING_AT_OR_BELOW_HU = -2000
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


def stored_frames(file: IO[bytes], pixel_offset: int, pixels: PixelFormat) -> Iterator[Array]:
    """Each frame's stored values, with unused bits cleared and the sign extended."""
    word = np.dtype(f"<{'i' if pixels.signed else 'u'}{pixels.bits_allocated // 8}")
    shape = (pixels.rows, pixels.columns)
    codec = _codec(pixels.syntax)
    if codec is None and pixels.syntax not in _PLAIN:
        # Deflate, big endian and RLE are rare, and pydicom decodes them without a plug-in.
        yield from np.reshape(dcmread(cast(Any, file), force=True).pixel_array, (pixels.frames, *shape))
        return
    length = _enter_pixel_data(file, pixel_offset, implicit=pixels.syntax == uid.ImplicitVRLittleEndian)
    if codec is None:
        frame_bytes = pixels.rows * pixels.columns * word.itemsize
        if length == _UNDEFINED_LENGTH or not 0 <= length - frame_bytes * pixels.frames <= 1:
            raise Refusal("the pixel data do not match the size in the header")
        for _ in range(pixels.frames):
            data = file.read(frame_bytes)
            if len(data) < frame_bytes:
                raise Refusal("the file is cut short")
            yield _significant_bits(np.frombuffer(data, word).reshape(shape), pixels, pixels.high_bit)
        return
    for stream in generate_frames(file.read(), number_of_frames=pixels.frames):
        # JPEG decoders paint a stream that was cut short grey instead of failing.
        if b"\xff\xd9" not in stream[-16:]:
            raise Refusal("the file is cut short")
        decoded = codec(stream)
        if decoded.shape != shape:
            raise Refusal("the pixel data do not match the size in the header")
        yield _significant_bits(decoded.astype(word, copy=False), pixels, pixels.bits_stored - 1)


def _codec(syntax: uid.UID) -> Callable[[bytes], Any] | None:
    if syntax in uid.JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_decode
    if syntax in uid.JPEG2000TransferSyntaxes:
        return imagecodecs.jpeg2k_decode
    return imagecodecs.jpeg_decode if syntax in uid.JPEGTransferSyntaxes else None


def _enter_pixel_data(file: IO[bytes], pixel_offset: int, *, implicit: bool) -> int:
    file.seek(pixel_offset)
    element = file.read(8 if implicit else 12)
    if not element.startswith(_PIXEL_DATA_TAG):
        raise Refusal("the file has no pixel data")
    return struct.unpack("<I", element[-4:])[0]


def _significant_bits(words: Array, pixels: PixelFormat, high_bit: int) -> Array:
    if pixels.bits_stored == pixels.bits_allocated:
        return words
    return (words << (pixels.bits_allocated - 1 - high_bit)) >> (pixels.bits_allocated - pixels.bits_stored)


def has_integer_rescale(layout: Layout) -> bool:
    return layout.slope == 1 and layout.intercept.is_integer() and abs(layout.intercept) < 2**15


def write_real_values(stored: Array, layout: Layout, out: Array) -> None:
    """Rescales into `out`, with CT padding as air. Raises OverflowError where `out` is too narrow."""
    low, high = int(stored.min()), int(stored.max())
    if out.dtype == np.int16:
        if not -(2**15) <= low + layout.intercept <= high + layout.intercept < 2**15:
            raise OverflowError
        np.add(stored, np.int16(layout.intercept), out=out, dtype=np.int16, casting="unsafe")
    else:
        out[:] = stored * layout.slope + layout.intercept
    if layout.acquisition.modality != "CT":
        return
    if min(low * layout.slope, high * layout.slope) + layout.intercept <= PADDING_AT_OR_BELOW_HU:
        np.copyto(out, AIR_HU, where=out <= PADDING_AT_OR_BELOW_HU)
    if layout.pixels.padding:
        first, last = layout.pixels.padding
        if last >= low and first <= high and last * layout.slope + layout.intercept > PADDING_AT_OR_BELOW_HU:
            np.copyto(out, AIR_HU, where=(stored >= first) & (stored <= last))
