"""Kernels that find the parts of JSON values. Value i is `data[spans[2 * i]:spans[2 * i + 1]]`, less a string's quotes.

Polars' and pyarrow's readers round decimals, let the first of two equal keys win, refuse a number in quotes, know no
line numbers, and build the fields that nobody asked for. These check all of the text, and only note places.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Bytes, Flags, Ints, MutableBytes, MutableInts, Smalls
from tailrace.common.intrinsics import load_word, shift_right, wrapping_product
from tailrace.common.json_text.documents import MAX_DEPTH
from tailrace.common.json_text.tokens import (
    ARRAY,
    BACKSLASH,
    BROKEN,
    COMMA,
    DOT,
    ESCAPED,
    LOWER_CASE,
    NINE,
    OBJECT,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    SLASH,
    STRING,
    TO_CLOSER,
    ZERO,
    is_space,
    key,
    skip_digits,
    skip_spaces,
    string,
    unescape,
    value,
)
from tailrace.common.kernels import inlined, kernel

_E, _U = b"eu"
_TURNS = 256
_MIXER = -0x61C8864680B583EB


@kernel
def not_blank(data: Bytes, texts: Ints) -> tuple[Ints, Smalls, Ints]:
    """The spans, kinds (by the first byte alone) and numbers of the texts that are not blank."""
    most, count = len(texts) // 2, 0
    spans, kinds, numbers = np.empty(2 * most, np.int64), np.empty(most, np.int8), np.empty(most, np.int64)
    for text in range(most):
        end = texts[2 * text + 1]
        start = skip_spaces(data, texts[2 * text], end)
        if start < end:
            spans[2 * count], spans[2 * count + 1], numbers[count] = start, end, text
            kinds[count] = _likely_kind(data[start])
            count += 1
    return spans[: 2 * count], kinds[:count], numbers[:count]


@inlined
def _likely_kind(first: int) -> int:
    return OBJECT if first == OPEN_OBJECT else ARRAY if first == OPEN_ARRAY else BROKEN


@inlined
def _note(spans: MutableInts, index: int, start: int, end: int, kind: int) -> None:
    quoted = STRING <= kind <= ESCAPED
    spans[2 * index], spans[2 * index + 1] = start + quoted, end - quoted


@kernel
def first_values(data: Bytes, spans: Ints, alone: bool) -> tuple[Ints, Smalls]:
    """Check the value that each text starts with, and perhaps that it is `alone`. A BROKEN span ends at its fault."""
    found, kinds = np.empty(len(spans), np.int64), np.empty(len(spans) // 2, np.int8)
    closers = np.empty(MAX_DEPTH, np.uint8)
    for row in range(len(kinds)):
        end = spans[2 * row + 1]
        start = skip_spaces(data, spans[2 * row], end)
        after, kind = value(data, start, end, closers)
        rest = skip_spaces(data, after, end)
        if kind != BROKEN and rest < end and (alone or (kind < STRING and rest == after)):
            after, kind = rest, BROKEN
        _note(found, row, start, after, kind)
        kinds[row] = kind
    return found, kinds


@inlined
def _word(data: Bytes, at: int, end: int) -> int:
    word = load_word(data, at)
    return word if end - at >= 8 else word & ((1 << 8 * (end - at)) - 1)


@inlined
def _same(data: Bytes, at: int, end: int, other: Bytes, other_at: int) -> bool:
    shift = other_at - at
    while at < end and _word(data, at, end) == _word(other, at + shift, end + shift):
        at += 8
    return at >= end


@inlined
def _slot(table: Ints, names: Bytes, offsets: Ints, data: Bytes, start: int, end: int) -> int:
    """Where a name is in a hash table of the names' numbers, or else the free place for it."""
    mixed = 0
    for at in range(start, end, 8):
        mixed = wrapping_product(mixed ^ _word(data, at, end), _MIXER)
    slot = shift_right(mixed, 40) & (len(table) - 1)
    while table[slot] >= 0:
        name = offsets[table[slot]]
        if offsets[table[slot] + 1] - name == end - start and _same(data, start, end, names, name):
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def members(data: Bytes, spans: Ints, kinds: Smalls, names: Bytes, offsets: Ints) -> tuple[Ints, Smalls, Flags]:
    """The spans and kinds that distinct keys have in each object, a row for each key; and which are sound objects.

    This is the one pass over a record, so it checks the text as it goes.
    """
    width, count = len(offsets) - 1, len(kinds)
    found, found_kinds = np.zeros(2 * width * count, np.int64), np.zeros(width * count, np.int8)
    sound, closers = np.zeros(count, np.bool_), np.empty(MAX_DEPTH - 1, np.uint8)
    plain_key = np.empty(6 * len(names) + 8, np.uint8)
    table = np.full(16 << int(np.log2(width + 1)), -1)
    for field in range(width):
        table[_slot(table, names, offsets, names, offsets[field], offsets[field + 1])] = field

    # Records nearly always repeat their keys in order. For each turn: where such a key was, its length, its field.
    earlier, lengths, fields = np.zeros(_TURNS, np.int64), np.zeros(_TURNS, np.int64), np.zeros(_TURNS, np.int64)

    for row in range(count):
        if kinds[row] != OBJECT:
            continue
        end, turn = spans[2 * row + 1], 0
        at = skip_spaces(data, spans[2 * row] + 1, end)
        closed = data[at] == OPEN_OBJECT + TO_CLOSER
        while not closed:
            turn = (turn + 1) & (_TURNS - 1)
            start, field = at + lengths[turn], fields[turn]
            if at < start < end and _same(data, at, start, data, earlier[turn]):
                start = skip_spaces(data, start, end)
            else:
                key_end, start, kind = key(data, at, end)
                if kind == BROKEN:
                    break
                if kind == ESCAPED and key_end - at <= 6 * len(names):
                    size = unescape(data, at + 1, key_end, plain_key, 0)
                    field = table[_slot(table, names, offsets, plain_key, 0, size)]
                else:
                    field = table[_slot(table, names, offsets, data, at + 1, key_end)]
                earlier[turn], lengths[turn], fields[turn] = at, start - at, field
            at, kind = value(data, start, end, closers)
            if kind == BROKEN:
                break
            if field >= 0:
                _note(found, field * count + row, start, at, kind)
                found_kinds[field * count + row] = kind
            at = skip_spaces(data, at, end)
            if data[at] != COMMA:
                closed = data[at] == OPEN_OBJECT + TO_CLOSER
                break
            at = skip_spaces(data, at + 1, end)
        sound[row] = closed and skip_spaces(data, at + 1, end) == end
    return found, found_kinds, sound


@kernel
def children(data: Bytes, spans: Ints, kinds: Smalls, container: int) -> tuple[Ints, Smalls, Ints]:
    """The elements of checked arrays, or the keys and values of checked objects in turn; and how many each has."""
    most = (spans[1::2].sum() - spans[::2].sum()) // 2
    found, found_kinds = np.empty(2 * most, np.int64), np.empty(most, np.int8)
    counts, closers = np.zeros(len(kinds), np.int64), np.empty(MAX_DEPTH, np.uint8)
    total = 0
    for row in range(len(kinds)):
        if kinds[row] == container:
            end = spans[2 * row + 1] - 1
            at = skip_spaces(data, spans[2 * row] + 1, end)
            while at < end:
                after, kind = value(data, at, end, closers)
                _note(found, total, at, after, kind)
                found_kinds[total] = kind
                counts[row], total = counts[row] + 1, total + 1
                at = skip_spaces(data, skip_spaces(data, after, end) + 1, end)
    return found[: 2 * total], found_kinds[:total], counts


@inlined
def _survives_a_double(data: Bytes, start: int, dot: int, end: int) -> bool:
    """Whether Java is sure to print this fraction as it is written."""
    tiny = data[start] == ZERO and data[dot + 1] == data[dot + 2] == data[dot + 3] == ZERO
    return dot - start <= 7 and end - start <= 16 and not tiny and (data[end - 1] != ZERO or end == dot + 2)


@inlined
def _compact(data: Bytes, at: int, end: int, target: MutableBytes, size: int) -> tuple[int, bool]:
    odd = False
    while at < end:
        after = at + 1
        if data[at] == QUOTE:
            after = string(data, at)[0]
        elif ZERO <= data[at] <= NINE:
            after = dot = skip_digits(data, at)
            if data[dot] == DOT:
                after = skip_digits(data, dot + 1)
                odd |= not _survives_a_double(data, at, dot, after)
            odd |= data[after] | LOWER_CASE == _E
        if not is_space(data[at]):
            for place in range(at, after):
                target[size + place - at] = data[place]
                odd |= data[place] == BACKSLASH and (data[place + 1] == _U or data[place + 1] == SLASH)
            size += after - at
        at = after
    return size, odd


@kernel
def plain_texts(data: Bytes, spans: Ints, kinds: Smalls) -> tuple[Ints, Bytes, Flags]:
    """The offsets and bytes of strings without their escapes, and of objects and arrays without their spaces.

    Also which of the latter hold a number or an escape that may have another, usual spelling.
    """
    target = np.empty(spans[1::2].sum() - spans[::2].sum() + 1, np.uint8)
    offsets, odd = np.zeros(len(kinds) + 1, np.int64), np.zeros(len(kinds), np.bool_)
    for row in range(len(kinds)):
        if kinds[row] >= OBJECT:
            offsets[row + 1], odd[row] = _compact(data, spans[2 * row], spans[2 * row + 1], target, offsets[row])
        elif kinds[row] > BROKEN:
            offsets[row + 1] = unescape(data, spans[2 * row], spans[2 * row + 1], target, offsets[row])
        else:
            offsets[row + 1] = offsets[row]
    return offsets, target, odd
