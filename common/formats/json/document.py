"""Finding the records of a file that does not have one on each line: an array of them, or indented objects."""

from __future__ import annotations

import json
import re

import numpy as np

from tailrace.common.arrays import Bytes, Ints, MutableBytes, Smalls
from tailrace.common.formats import Head
from tailrace.common.intrinsics import LANES, lowest_bit, matches
from tailrace.common.json_text.tokens import (
    BACKSLASH,
    BROKEN,
    COMMA,
    CR,
    LF,
    OBJECT,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    TO_CLOSER,
    is_space,
)
from tailrace.common.kernels import inlined, kernel

# Where a file's text stands. Checkpoints hold these numbers.
OUTSIDE, BEFORE_ELEMENT, AFTER_ELEMENT, ABANDONED = range(4)

_CUT_SHORT, _UNCLOSED, _NO_COMMA, _STRAY = range(1, 5)
FAULTS = {
    _CUT_SHORT: "The file ends before its array or its last record is closed",
    _UNCLOSED: "A quote is not closed on its line, in the record",
    _NO_COMMA: "A comma or the end of the array is missing",
    _STRAY: "The JSON goes wrong",
}
_CLOSE_ARRAY, _CLOSE_OBJECT = OPEN_ARRAY + TO_CLOSER, OPEN_OBJECT + TO_CLOSER


def is_document(head: Head) -> bool:
    """A first line that is merely broken must not make it one: that line may be skipped, and the others read."""
    text = head.text.decode(errors="replace").strip()
    if not re.match(r"\{|\[\s*[{\]]|\[\s*$", text):
        return False
    first_line, _, others = text.partition("\n")
    if not others:
        return text[0] == "[" or "\r" in text
    if first_line.strip() in ("{", "[", "[{"):
        return True
    text = text if head.whole else text[: text.rindex("\n")].rstrip()
    try:
        return json.JSONDecoder(parse_int=str).raw_decode(text)[1] > len(first_line)
    except json.JSONDecodeError as error:
        return error.lineno > 1 if text[0] == "[" else error.pos == len(text) and error.lineno > 2
    except RecursionError:
        return False


@kernel
def records(
    data: MutableBytes, size: int, last: bool, most: int, state: int
) -> tuple[Ints, Smalls, Ints, int, int, int, int]:
    """The spans, kinds and lines of records; the bytes and lines taken; and the state and any fault that follow.

    Only brackets and quotes are looked at. What is between them is checked when the records are taken apart.
    """
    spans, kinds, numbers = np.empty(2 * most, np.int64), np.empty(most, np.int8), np.empty(most, np.int64)
    data[size] = LF
    at = size if state == ABANDONED else 0
    count = line = fault = 0
    while at < size and count < most and not fault:
        byte = data[at]
        if is_space(byte):
            if byte == CR and at + 1 == size and not last:
                break
            line, at = line + _ends_line(data, at), at + 1
        elif (byte == OPEN_ARRAY and state == OUTSIDE) or (byte == COMMA and state == AFTER_ELEMENT):
            state, at = BEFORE_ELEMENT, at + 1
        elif byte == _CLOSE_ARRAY and state != OUTSIDE:
            state, at = OUTSIDE, at + 1
        elif state == AFTER_ELEMENT:
            fault = _NO_COMMA
        elif byte != OPEN_OBJECT and (state == OUTSIDE or byte in (COMMA, _CLOSE_OBJECT)):
            fault = _STRAY
        else:
            end, breaks, fault = _end_of_value(data, at, size)
            if fault:
                fault = 0 if fault == _CUT_SHORT and not last else fault
                break
            spans[2 * count], spans[2 * count + 1], numbers[count] = at, end, line
            kinds[count] = OBJECT if byte == OPEN_OBJECT else BROKEN
            count, at, line = count + 1, end, line + breaks
            state = OUTSIDE if state == OUTSIDE else AFTER_ELEMENT
    if last and at == size and BEFORE_ELEMENT <= state <= AFTER_ELEMENT:
        fault = _CUT_SHORT
    return spans[: 2 * count], kinds[:count], numbers[:count], at, line, state, fault


@inlined
def _ends_line(data: Bytes, at: int) -> bool:
    return bool(data[at] == LF or (data[at] == CR and data[at + 1] != LF))


@inlined
def _end_of_value(data: Bytes, at: int, size: int) -> tuple[int, int, int]:
    """Where it ends, how many line breaks it holds, and any fault."""
    depth, breaks, quoted, escaped_at = 0, 0, False, -1
    bracketed = data[at] == OPEN_OBJECT or data[at] == OPEN_ARRAY
    while True:
        marks = matches(data, at, QUOTE) | matches(data, at, BACKSLASH) | matches(data, at, LF) | matches(data, at, CR)
        marks |= matches(data, at, OPEN_OBJECT) | matches(data, at, _CLOSE_OBJECT)
        marks |= matches(data, at, OPEN_ARRAY) | matches(data, at, _CLOSE_ARRAY)
        marks |= 0 if bracketed else matches(data, at, COMMA)
        while marks:
            place = at + lowest_bit(marks)
            byte, marks = data[place], marks & (marks - 1)
            if place >= size:
                return size, breaks, _CUT_SHORT
            if byte == QUOTE:
                quoted ^= place != escaped_at
            elif quoted:
                if byte in (LF, CR):
                    return place, breaks, _UNCLOSED
                escaped_at = place + 1 if byte == BACKSLASH and place != escaped_at else escaped_at
            elif not bracketed:
                return place, breaks, 0
            else:
                breaks += _ends_line(data, place)
                depth += (byte in (OPEN_OBJECT, OPEN_ARRAY)) - (byte in (_CLOSE_OBJECT, _CLOSE_ARRAY))
                if depth == 0:
                    return place + 1, breaks, 0
        at += LANES
