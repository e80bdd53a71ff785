"""The syntax of JSON, for kernels. Each function takes the place where something starts, and tells where it ends.

A text must be followed by a control character, such as its line end, and by padding: every search stops there.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Bytes, MutableBytes
from tailrace.common.intrinsics import LANES, below, load_word, lowest_bit, matches
from tailrace.common.kernels import inlined

# The kinds of value. ESCAPED is a string with a backslash in it. The end of a BROKEN value is the place of its fault.
MISSING, NULL, BROKEN, TRUE, FALSE, NUMBER, STRING, ESCAPED, OBJECT, ARRAY = range(10)

QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, OPEN_ARRAY, SPACE, TAB, LF, CR = b'"\\,:{[ \t\n\r'
MINUS, PLUS, DOT, ZERO, NINE, SLASH = b"-+.09/"
TO_CLOSER = 2
"""What to add to an opening bracket to get the closing one."""
LOWER_CASE = 0x20

_A, _B, _E, _F, _N, _R, _T, _U = b"abefnrtu"
_NULL, _TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))


@inlined
def is_space(byte: int) -> bool:
    return byte <= SPACE and (1 << SPACE | 1 << TAB | 1 << LF | 1 << CR) >> byte & 1 == 1


@inlined
def skip_spaces(data: Bytes, at: int, end: int) -> int:
    while is_space(data[np.uint64(at)]) and at < end:
        at += 1
    return at


@inlined
def skip_digits(data: Bytes, at: int) -> int:
    while ZERO <= data[np.uint64(at)] <= NINE:
        at += 1
    return at


@inlined
def _code_unit(data: Bytes, at: int) -> int:
    """The number that four hexadecimal digits spell, or -1."""
    unit = 0
    for place in range(at, at + 4):
        if ZERO <= data[place] <= NINE:
            unit = 16 * unit + data[place] - ZERO
        elif _A <= data[place] | LOWER_CASE <= _F:
            unit = 16 * unit + (data[place] | LOWER_CASE) - _A + 10
        else:
            return -1
    return unit


@inlined
def _escape(data: Bytes, at: int) -> tuple[int, int]:
    """The end of the escape at `at`, and the UTF-16 code unit that it stands for, or -1."""
    letter = data[at + 1] + 0
    if letter == _U:
        return at + 6, _code_unit(data, at + 2)
    if letter in (QUOTE, BACKSLASH, SLASH):
        return at + 2, letter
    control = LF if letter == _N else CR if letter == _R else TAB if letter == _T else -1
    return at + 2, 8 if letter == _B else 12 if letter == _F else control


@inlined
def string(data: Bytes, at: int) -> tuple[int, int]:
    """Looks at many bytes at a time for a quote, a backslash or a control character."""
    at, kind = at + 1, STRING
    while True:
        quotes = matches(data, at, QUOTE)
        stops = quotes | matches(data, at, BACKSLASH) | below(data, at, SPACE)
        if not stops:
            at += LANES
            continue
        at += lowest_bit(stops)
        if lowest_bit(quotes) == lowest_bit(stops):
            return at + 1, kind
        after, unit = _escape(data, at)
        if data[at] != BACKSLASH or unit < 0:
            return at, BROKEN
        at, kind = after, ESCAPED


@inlined
def _number(data: Bytes, at: int) -> tuple[int, int]:
    start = at + (data[at] == MINUS)
    at = start + 1 if data[start] == ZERO else skip_digits(data, start)
    if at > start and data[at] == DOT:
        start = at + 1
        at = skip_digits(data, start)
    if at > start and data[at] | LOWER_CASE == _E:
        start = at + 1 + (data[at + 1] == MINUS or data[at + 1] == PLUS)
        at = skip_digits(data, start)
    return at, NUMBER if at > start else BROKEN


@inlined
def _scalar(data: Bytes, at: int) -> tuple[int, int]:
    if data[at] == QUOTE:
        return string(data, at)
    if data[at] <= NINE:
        return _number(data, at)
    word = load_word(data, at)
    if word & 0xFFFFFFFF == _NULL:
        return at + 4, NULL
    if word & 0xFFFFFFFF == _TRUE:
        return at + 4, TRUE
    return (at + 5, FALSE) if word & 0xFFFFFFFFFF == _FALSE else (at, BROKEN)


@inlined
def key(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Where the key's text ends, where its value starts, and the key's kind."""
    after, kind = string(data, at) if data[at] == QUOTE else (at, BROKEN)
    if kind == BROKEN:
        return after, after, BROKEN
    colon = skip_spaces(data, after, end)
    return (after - 1, skip_spaces(data, colon + 1, end), kind) if data[colon] == COLON else (colon, colon, BROKEN)


@inlined
def value(data: Bytes, at: int, end: int, closers: MutableBytes) -> tuple[int, int]:
    """Checks a whole value, and tells its end and its kind. `closers` is scratch space, a byte for each level."""
    depth, outer_kind = 0, OBJECT if data[at] == OPEN_OBJECT else ARRAY
    while True:
        if data[at] == OPEN_OBJECT or data[at] == OPEN_ARRAY:
            if depth == len(closers):
                return at, BROKEN
            closers[depth] = data[at] + TO_CLOSER
            at = skip_spaces(data, at + 1, end)
            value_due, depth = data[at] != closers[depth], depth + 1
        else:
            at, kind = _scalar(data, at)
            if depth == 0 or kind == BROKEN:
                return at, kind
            value_due, at = False, skip_spaces(data, at, end)
        if not value_due:
            while data[at] == closers[depth - 1]:
                if depth == 1:
                    return at + 1, outer_kind
                depth, at = depth - 1, skip_spaces(data, at + 1, end)
            if data[at] != COMMA:
                return at, BROKEN
            at = skip_spaces(data, at + 1, end)
        if closers[depth - 1] == OPEN_OBJECT + TO_CLOSER:
            _, at, kind = key(data, at, end)
            if kind == BROKEN:
                return at, BROKEN


@inlined
def unescape(data: Bytes, at: int, end: int, target: MutableBytes, size: int) -> int:
    """Append a checked string's text to `target`, which holds `size` bytes. A lone surrogate is `?`, as in Java."""
    while at < end:
        if data[at] != BACKSLASH:
            target[size] = data[at]
            at, size = at + 1, size + 1
            continue
        at, point = _escape(data, at)
        if point >> 11 == 0xD800 >> 11:
            after, low = _escape(data, at) if data[at] == BACKSLASH else (at, -1)
            paired = point < 0xDC00 and low >> 10 == 0xDC00 >> 10
            at, point = (after, 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF)) if paired else (at, 63)
        more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
        target[size] = (0xFF80 >> more if more else 0) & 0xFF | point >> 6 * more
        for place in range(1, more + 1):
            target[size + place] = 0x80 | point >> 6 * (more - place) & 0x3F
        size += more + 1
    return size
