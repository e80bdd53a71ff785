"""The short cut through lines that have no quotes, which takes half the time of `tokenizer.py` and gives the same."""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Bytes, Ints, MutableInts
from tailrace.common.intrinsics import LANES, count_bits, lowest_bit, matches
from tailrace.common.kernels import kernel

_LF, _CR = 10, 13
_LISTED = 1024
_STEP = 5


@kernel
def take_plain_lines(
    data: Bytes,
    size: int,
    line: int,
    delimiter: int,
    quote: int,
    places: Ints,
    spans: MutableInts,
    bounds: MutableInts,
    widths: MutableInts,
    lines: MutableInts,
) -> tuple[int, int]:
    """Takes stretches of lines for as long as each has no quote, no CR, and a field for each of two or more `places`.

    Returns how many lines it took, and where the next starts. The arrays are those of `tokenize`.
    """
    width, record, at, listed = len(places), 0, 0, 1
    stops = np.empty(_LISTED + width + 2 * LANES, np.int32)
    stops[0] = -1  # Always the end of the last line that was taken.
    while at + LANES <= size:
        odd = line_ends = 0
        while listed < _LISTED + width and at + LANES <= size:
            ends = matches(data, at, _LF)
            found = ends | matches(data, at, delimiter)
            odd |= matches(data, at, quote) | matches(data, at, _CR)
            line_ends += count_bits(ends)
            place, listed = listed, listed + count_bits(found)
            while True:  # Always writing several spares a wrongly guessed branch for each.
                for step in range(_STEP):
                    stops[np.uint64(place + step)] = at + lowest_bit(found)
                    found &= found - 1
                place += _STEP
                if place >= listed:
                    break
            at += LANES

        count = (listed - 1) // width
        regular = not odd and line_ends == count and record + count < len(widths)
        for row in range(count):
            regular &= data[np.uint64(stops[np.uint64((row + 1) * width)])] == _LF
        if not regular:
            break
        for field, first in enumerate(places):
            for row in range(count if first >= 0 else 0):
                spans[np.uint64(first + 2 * (record + row))] = stops[np.uint64(row * width + field)] + 1
                spans[np.uint64(first + 2 * (record + row) + 1)] = stops[np.uint64(row * width + field + 1)]
        for row in range(count):
            bounds[np.uint64(2 * record)] = stops[np.uint64(row * width)] + 1
            bounds[np.uint64(2 * record + 1)] = stops[np.uint64((row + 1) * width)]
            widths[np.uint64(record)], lines[np.uint64(record)] = width, line + record
            record += 1
        listed -= count * width
        for place in range(listed):
            stops[place] = stops[count * width + place]
    return record, stops[0] + 1
