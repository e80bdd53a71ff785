"""Loops that search and cut the bytes of a whole text column. `functions/_text_bytes.py` is the way to them."""

from __future__ import annotations

from tailrace.common.arrays import Bytes, Flags, Ints, MutableBytes, MutableInts
from tailrace.common.intrinsics import LANES, load_word, lowest_bit, matches, shift_right, wrapping_sum
from tailrace.common.kernels import inlined, kernel


@inlined
def _candidates(data: Bytes, block: int, word: Bytes) -> int:
    """Bit i tells whether the first and the last byte of `word` fit at `block + i`."""
    last = len(word) - 1
    if block + last + LANES <= len(data):
        return matches(data, block, word[0]) & matches(data, block + last, word[last])
    found = 0
    for lane in range(len(data) - last - block):
        if data[block + lane] == word[0] and data[block + lane + last] == word[last]:
            found |= 1 << lane
    return found


@kernel
def find_word(offsets: Ints, data: Bytes, word: Bytes, stride: int, places: MutableInts, firsts: MutableInts) -> int:
    """Where `word` stands, at least `stride` apart: in row r, at `places[firsts[r]:firsts[r + 1]]`.

    Gives their number, or -1 if `places` may be too short.
    """
    count, row, free, row_end = 0, 0, 0, offsets[1]
    firsts[0] = 0
    for block in range(0, len(data), LANES):
        if count + LANES > len(places):
            return -1
        candidates = _candidates(data, block, word)
        while candidates:
            at = block + lowest_bit(candidates)
            candidates &= wrapping_sum(candidates, -1)
            while row_end <= at:
                row += 1
                firsts[row], row_end = count, offsets[row + 1]
            fits = free <= at and at + len(word) <= row_end
            for inner in range(1, len(word) - 1):
                fits &= data[at + inner] == word[inner]
            if fits:
                places[count], free = at, at + stride
                count += 1
    for later in range(row + 1, len(firsts)):
        firsts[later] = count
    return count


@kernel
def find_piece(
    offsets: Ints, places: Ints, firsts: Ints, width: int, index: int, starts: MutableInts, ends: MutableInts
) -> None:
    """The piece with this index between separators of `width` bytes. A row without one starts at -1."""
    for row in range(len(starts)):
        after = firsts[row] + index
        if after > firsts[row + 1] or offsets[row] == offsets[row + 1]:
            starts[row] = ends[row] = -1
        else:
            starts[row] = places[after - 1] + width if index else offsets[row]
            ends[row] = places[after] if after < firsts[row + 1] else offsets[row + 1]


@kernel
def replace_words(data: Bytes, places: Ints, width: int, replacement: Bytes, result: MutableBytes) -> None:
    read = written = 0
    for number in range(len(places) + 1):
        stop = places[number] if number < len(places) else len(data)
        source, target = data[read:stop], result[written:]
        for at in range(len(source)):
            target[at] = source[at]
        written += stop - read
        if number < len(places):
            for at in range(len(replacement)):
                result[written + at] = replacement[at]
        read, written = stop + width, written + len(replacement)


@kernel
def match_chain(
    offsets: Ints,
    data: Bytes,
    places: Ints,
    firsts: Ints,
    accepts: Flags,
    links: Ints,
    shape: Ints,
    starts: MutableInts,
    ends: MutableInts,
) -> None:
    """A group of each row's first match, given the places of the chain's word. See `functions/_regex_chain.py`."""
    lead, tail, opens, closes = shape[0], shape[1], shape[2], shape[3]
    for row in range(len(starts)):
        starts[row] = ends[row] = -1
        row_start, row_end = offsets[row], offsets[row + 1]
        for number in range(firsts[row], firsts[row + 1]):
            place = places[number]
            if lead and not (links[2] != 0 if place == row_start else accepts[data[place - 1]]):
                continue
            start, end = max(place + opens - lead, row_start), max(place + closes - lead, row_start)
            at, fits = place + tail - lead, True
            for link in range(tail, len(links) // 3):
                before, limit = at, min(row_end, at + links[3 * link + 1])
                while at < limit and accepts[256 * link + data[at]]:
                    at += 1
                if at - before < links[3 * link] and not (links[3 * link + 2] and at == row_end):
                    fits = False
                    break
                start, end = at if link + 1 == opens else start, at if link + 1 == closes else end
            if fits:
                starts[row], ends[row] = start, end
                break


@inlined
def _bytes_at(data: Bytes, at: int, count: int) -> int:
    """Up to eight bytes as a little-endian number."""
    if count <= 0:
        return 0
    if at + 8 <= len(data):
        return load_word(data, at) & shift_right(-1, 64 - 8 * count)
    number = 0
    for place in range(count):
        number |= (data[at + place] & 255) << 8 * place
    return number


@kernel
def write_views(data: Bytes, starts: Ints, ends: Ints, views: MutableInts) -> None:
    """Arrow's string views of these stretches: a length, and then up to 12 bytes, or 4 bytes and an offset."""
    for row in range(len(starts)):
        start, length = starts[row], ends[row] - starts[row]
        views[2 * row] = length | _bytes_at(data, start, min(length, 4)) << 32
        views[2 * row + 1] = start << 32 if length > 12 else _bytes_at(data, start + 4, length - 4)
