"""Text and bytes in the encoding of `words.py`."""

from __future__ import annotations

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints, MutableBytes, MutableInts
from tailrace.common.intrinsics import prefetch_address, shift_right, swap_bytes, word_at
from tailrace.common.kernels import inlined, kernel

_CONTINUES = 8
_INLINE_BYTES = 12
_LOOK_AHEAD = 12
_LOW_HALF = 0xFFFFFFFF


def encode_text(column: pl.Series) -> tuple[Ints, Ints]:
    """The bytes are read where they lie, through Arrow's views of them."""
    arrow = column.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    _, views_buffer, *buffers = arrow.buffers()
    views = np.frombuffer(views_buffer or b"", np.int64)[2 * arrow.offset : 2 * (arrow.offset + len(arrow))]
    addresses = np.array([buffer.address if buffer else 0 for buffer in buffers] + [0], np.int64)
    return _encode(views, views.ctypes.data, addresses, arrays.validity(column))


def decode_text(words: Ints, cursors: MutableInts, arrow_type: pa.DataType) -> pl.Series:
    valid = words[cursors] >= 0
    offsets = arrays.offsets_of(_lengths(words, cursors))
    data = np.empty(offsets[-1] + 7, np.uint8)
    _decode(words, cursors, offsets, data)
    return arrays.from_buffers(arrow_type, len(valid), valid, offsets, data)


@inlined
def _locate(views: Ints, views_address: int, buffers: Ints, valid: Flags, row: int) -> tuple[int, int]:
    """A value's address and length. Its view has the length, and then 12 bytes, or 4 and a buffer and a place in it."""
    length, place = (views[np.uint64(2 * row)] & _LOW_HALF) * valid[np.uint64(row)], views[np.uint64(2 * row + 1)]
    outside = length > _INLINE_BYTES
    elsewhere = buffers[np.uint64((place & _LOW_HALF) * outside)] + shift_right(place, 32)
    return elsewhere if outside else views_address + 16 * row + 4, length


@kernel
def _encode(views: Ints, views_address: int, buffers: Ints, valid: Flags) -> tuple[Ints, Ints]:
    size, total = len(valid), 0
    for row in range(size):
        total += (views[2 * row] & _LOW_HALF) * valid[row]
    words, starts, at = np.empty(total // 7 + size, np.int64), np.zeros(size + 1, np.int64), 0
    for row in range(size):
        if total > _INLINE_BYTES * size:
            prefetch_address(_locate(views, views_address, buffers, valid, min(row + _LOOK_AHEAD, size - 1))[0])
        start, length = _locate(views, views_address, buffers, valid, row)
        left = length
        while left > 7:
            words[np.uint64(at)] = shift_right(swap_bytes(word_at(start)), 8) << 4 | _CONTINUES
            at, start, left = at + 1, start + 7, left - 7
        # Neither read leaves the text or its view.
        last = word_at(start) if length < 4 else shift_right(word_at(start + left - 8), 64 - 8 * left)
        last = swap_bytes(last & ((1 << 8 * left) - 1))
        words[np.uint64(at)] = shift_right(last, 8) << 4 | left if valid[row] else -1
        at = starts[row + 1] = at + 1
    return words[:at], starts


@kernel
def _lengths(words: Ints, cursors: Ints) -> Ints:
    lengths = np.zeros(len(cursors), np.int64)
    for row, at in enumerate(cursors):
        while words[at] & 15 == _CONTINUES:
            lengths[row] += 7
            at += 1
        lengths[row] += max(words[at], 0) & 15
    return lengths


@kernel
def _decode(words: Ints, cursors: MutableInts, offsets: Ints, data: MutableBytes) -> None:
    for row in range(len(cursors)):
        for start in range(offsets[row], max(offsets[row + 1], offsets[row] + 1), 7):
            for place in range(7):
                data[start + place] = words[cursors[row]] >> (52 - 8 * place)
            cursors[row] += 1
