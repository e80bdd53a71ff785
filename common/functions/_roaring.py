"""The portable format of Roaring bitmaps, https://github.com/RoaringBitmap/RoaringFormatSpec.

Numbers are grouped by their high 16 bits. Each group is a list, a set of bits, or runs, whichever is shortest.
"""

from __future__ import annotations

import struct

import numpy as np

from tailrace.common.arrays import NO_INTS, Ints

_WITHOUT_RUNS, _WITH_RUNS = 12346, 12347
_LONGEST_LIST = 4096
_BIT_SET_BYTES = 8192
_GROUPS_WITH_OFFSETS = 4  # A bitmap with runs has a table of offsets only from this many groups on.


def encode(numbers: Ints) -> bytes:
    """`numbers` are distinct, ascending and unsigned."""
    keys, starts, counts = np.unique(numbers >> 16, return_index=True, return_counts=True)
    groups = [
        _encode_group(numbers[start : start + count] & 0xFFFF) for start, count in zip(starts, counts, strict=True)
    ]
    runs = [is_runs for is_runs, _ in groups]
    if any(runs):
        header = struct.pack("<HH", _WITH_RUNS, len(keys) - 1) + np.packbits(runs, bitorder="little").tobytes()
    else:
        header = struct.pack("<II", _WITHOUT_RUNS, len(keys))
    header += _pairs(keys, counts - 1)
    if not any(runs) or len(keys) >= _GROUPS_WITH_OFFSETS:
        offsets = np.cumsum([len(header) + 4 * len(keys), *(len(body) for _, body in groups)])
        header += offsets[:-1].astype("<u4").tobytes()
    return header + b"".join(body for _, body in groups)


def _encode_group(lows: Ints) -> tuple[bool, bytes]:
    starts = np.flatnonzero(np.diff(lows, prepend=-2) > 1)
    if 2 + 4 * len(starts) < min(2 * len(lows), _BIT_SET_BYTES):
        return True, struct.pack("<H", len(starts)) + _pairs(lows[starts], np.diff(starts, append=len(lows)) - 1)
    if len(lows) <= _LONGEST_LIST:
        return False, lows.astype("<u2").tobytes()
    return False, np.packbits(np.bincount(lows, minlength=8 * _BIT_SET_BYTES), bitorder="little").tobytes()


def _pairs(first: Ints, second: Ints) -> bytes:
    return np.stack([first, second], axis=1).astype("<u2").tobytes()


def decode(data: bytes) -> Ints:
    """Raises ValueError for bytes that are not a bitmap."""
    position = 0

    def read(dtype: str, count: int) -> Ints:
        nonlocal position
        start, position = position, position + count * np.dtype(dtype).itemsize
        if position > len(data):
            raise ValueError(f"the bytes of the bitmap end too early, after {len(data)}.")
        return np.frombuffer(data, dtype, count, start).astype(np.int64)

    def read_bits(count: int) -> Ints:
        return np.flatnonzero(np.unpackbits(read("u1", count).astype(np.uint8), bitorder="little"))

    cookie, last = read("<u2", 2).tolist()
    if cookie not in (_WITH_RUNS, _WITHOUT_RUNS):
        raise ValueError(f"bytes that start with {data[:4].hex()} are not a Roaring bitmap.")
    size = last + 1 if cookie == _WITH_RUNS else int(read("<u4", 1)[0])
    runs = set(read_bits(-(-size // 8)).tolist()) if cookie == _WITH_RUNS else set()
    groups = read("<u2", 2 * size).reshape(-1, 2).tolist()
    if cookie == _WITHOUT_RUNS or size >= _GROUPS_WITH_OFFSETS:
        read("<u4", size)
    parts = [NO_INTS]
    for index, (key, surplus) in enumerate(groups):
        if index in runs:
            starts, extents = read("<u2", 2 * int(read("<u2", 1)[0])).reshape(-1, 2).T
            edges = np.bincount(starts, minlength=2**17) - np.bincount(starts + extents + 1, minlength=2**17)
            lows = np.flatnonzero(np.cumsum(edges[: 2**16]))
        else:
            lows = read("<u2", surplus + 1) if surplus < _LONGEST_LIST else read_bits(_BIT_SET_BYTES)
        parts.append(key << 16 | lows)
    return np.unique(np.concatenate(parts))
