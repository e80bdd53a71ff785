"""Finding the records and fields of a block.

Polars' reader pads short rows, shifts long ones under projection, and knows neither escapes nor line numbers. Checking
for all that would cost as much as this one pass, which looks at 64 bytes at a time.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Bytes, Ints, MutableBytes, MutableInts
from tailrace.common.intrinsics import LANES, count_bits, lowest_bit, matches
from tailrace.common.kernels import inlined, kernel

# What a record has in place of a count of fields.
UNCLOSED_QUOTE, TEXT_AFTER_QUOTE = -1, -2

_LF, _CR, _SPACE, _HASH = 10, 13, 32, 35
_LISTED = 512


@kernel
def tokenize(
    data: MutableBytes,
    pieces: Ints,
    record: int,
    last: bool,
    delimiter: int,
    quote: int,
    escape: int,
    comments: bool,
    padded: bool,
    places: Ints,
    spans: MutableInts,
    bounds: MutableInts,
    widths: MutableInts,
    lines: MutableInts,
) -> tuple[int, int, int]:
    """Returns the number, the place and the line of the first record that it has not taken.

    `pieces` holds the start, the end and the first line of each text. No record goes on from one into the next.
    `record` is the number of the first.

    Field c of record r is `data[spans[i]:spans[i + 1]]`, where i = places[c] + 2 * r, unless `places[c]` is -1. Its
    quotes and escapes are removed in place. `widths` gets each record's number of fields, which is 0 for a blank line,
    `lines` the line that it starts on, and `bounds` its own span. With `padded`, the spaces before a field are dropped.
    """
    taken = line = lines_taken = at = turn = listed = size = piece = 0
    stops = np.empty(_LISTED + 2 * LANES, np.int64)
    while record < len(widths):
        if at >= size:
            if piece == len(pieces):
                break
            taken = at = pieces[piece]
            lines_taken = line = pieces[piece + 2]
            size, piece, turn = pieces[piece + 1], piece + 3, listed
            data[size] = _LF  # Every search ends here. Unsigned indices spare Numba its test for negative ones.
            continue
        skipped = comments and data[at] == _HASH
        width, fault, raw_fields = 0, 0, False
        while True:
            if padded:  # Not joined to the next test: every field would then wait for its first byte.
                at = _past_spaces(data, at)
            start = at
            if skipped or data[np.uint64(at)] == quote:
                end, at, breaks, raw, problem = _scan_quoted(data, at, size, delimiter, quote, escape, skipped)
                start, line, fault = start + 1, line + breaks, fault or problem
            else:
                raw, end = False, at
                while True:
                    if turn == listed:
                        turn, listed = 0, _list_stops(data, at, size, delimiter, escape, stops)
                    end, turn = stops[np.uint64(turn)], turn + 1
                    if end >= at:
                        at = end
                        if escape < 0 or data[at] != escape:
                            break
                        raw, line, at = True, line + (data[at + 1] == _LF), min(at + 2, size)
            place = places[np.uint64(width)] if width < len(places) else -1
            if place >= 0:
                spans[np.uint64(place + 2 * record)] = start
                spans[np.uint64(place + 2 * record + 1)] = ~end if raw else end
                raw_fields |= raw
            width += 1
            if data[np.uint64(at)] != delimiter:
                break
            at += 1

        if not last and at + (data[at] == _CR) >= size:
            break
        blank, bounds[np.uint64(2 * record)], bounds[np.uint64(2 * record + 1)] = at == taken, taken, at
        if data[at] == _CR and data[at + 1] == _LF:
            at += 1
        if raw_fields:
            _unescape_fields(data, places[: min(width, len(places))], spans, record, quote, escape)
        if not skipped:
            widths[record], lines[record] = fault or (0 if blank else width), lines_taken
            record += 1
        taken = at = min(at + 1, size)
        lines_taken = line = line + 1
    return record, taken, lines_taken


@inlined
def _past_spaces(data: Bytes, at: int) -> int:
    while data[at] == _SPACE:
        at += 1
    return at


@inlined
def _stops(data: Bytes, at: int, first: int, second: int) -> int:
    """A bit for each line end among the next bytes, and for each of two other bytes. The second may be -1."""
    found = matches(data, at, first) | matches(data, at, _LF) | matches(data, at, _CR)
    return found | matches(data, at, second) if second >= 0 else found


@inlined
def _list_stops(data: Bytes, at: int, size: int, delimiter: int, escape: int, stops: MutableInts) -> int:
    """Lists the next stops, and counts them. Doing so for many at once spares a wrongly guessed branch for each."""
    listed = 0
    while listed < _LISTED and at <= size:
        found = _stops(data, at, delimiter, escape)
        place, listed = listed, listed + count_bits(found)
        while True:
            for step in range(6):
                stops[np.uint64(place + step)] = at + lowest_bit(found)
                found &= found - 1
            if not found:
                break
            place += 6
        at += LANES
    return listed


@inlined
def _next_stop(data: Bytes, at: int, first: int, second: int) -> int:
    stops = _stops(data, at, first, second)
    while not stops:
        at += LANES
        stops = _stops(data, at, first, second)
    return at + lowest_bit(stops)


@inlined
def _scan_quoted(
    data: Bytes, at: int, size: int, delimiter: int, quote: int, escape: int, comment: bool
) -> tuple[int, int, int, bool, int]:
    """Where the field's text ends, where the field does, its line breaks, whether it has escapes, and any fault."""
    if comment:
        at = _next_stop(data, at, _LF, -1)
        return at, at, 0, False, 0
    breaks, raw = 0, False
    while True:
        at = _next_stop(data, at + 1, quote, escape)
        if at >= size or (data[at] == escape and at + 1 == size):
            return size, size, breaks, False, UNCLOSED_QUOTE
        if data[at] == escape or (data[at] == quote and data[at + 1] == quote):
            raw, at = True, at + 1
        elif data[at] == quote:
            break
        breaks += data[at] == _LF or (data[at] == _CR and data[at + 1] != _LF)
    end, after = at, _next_stop(data, at + 1, delimiter, -1)
    for between in range(end + 1, after):
        if data[between] != _SPACE:
            return end, after, breaks, raw, TEXT_AFTER_QUOTE
    return end, after, breaks, raw, 0


@inlined
def _unescape_fields(
    data: MutableBytes, places: Ints, spans: MutableInts, record: int, quote: int, escape: int
) -> None:
    for place in places:
        if place >= 0 and spans[place + 2 * record + 1] < 0:
            source = target = spans[place + 2 * record]
            end, quoted = ~spans[place + 2 * record + 1], source > 0 and data[source - 1] == quote
            while source < end:
                byte = data[source]
                if source + 1 < end and (byte == escape or (quoted and byte == quote)):
                    source += 1
                    byte = _escaped(data[source]) if byte == escape else data[source]
                data[target] = byte
                source, target = source + 1, target + 1
            spans[place + 2 * record + 1] = target
            for spare in range(target, end):  # So that the block stays valid UTF-8.
                data[spare] = _SPACE


@inlined
def _escaped(letter: int) -> int:
    """The escapes n, r, t and 0 mean what they do in Java."""
    return 10 if letter == 110 else 13 if letter == 114 else 9 if letter == 116 else 0 if letter == 48 else letter
