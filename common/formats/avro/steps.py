"""A schema as a list of steps, and the two kernels that follow them: from bytes to numbers, and back.

Each step has a *lane*: the numbers that it meets, in order. A number's lane holds its value or its bits, a text's its
start and end, a union's the branch, and an array's or a map's its length. So only values that are there take a place.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Bytes, Ints, MutableBytes, MutableInts
from tailrace.common.formats.avro.schema import Node
from tailrace.common.intrinsics import load_word, shift_right
from tailrace.common.kernels import inlined, kernel

# Each has an argument. The first three start with a number of variable length.
_NUMBER, _TEXT, _UNION, _BITS, _FIXED, _ITEM, _JUMP = range(7)
_WIDTHS = {"boolean": 1, "float": 4, "double": 8}
_FAR = 1 << 62


class Steps:
    def __init__(self, root: Node) -> None:
        self.places: dict[Node, int] = {}
        """The step of each node that has a lane."""
        self._steps: list[list[int]] = []
        self._add(root)
        self.code: Ints = np.array(self._steps, np.int64).ravel()
        self.count = len(self._steps)

    def _add(self, node: Node) -> None:
        if node.kind == "record":
            for child in node.children:
                self._add(child)
        elif node.kind != "null":
            self.places[node] = len(self._steps)
            if node.kind == "union":
                self._add_union(node)
            elif node.children:
                loop = self._step(_ITEM)
                for child in node.children:
                    self._add(child)
                self._step(_JUMP, self.places[node])
                loop[1] = len(self._steps)
            elif node.kind in _WIDTHS:
                self._step(_BITS, _WIDTHS[node.kind])
            else:
                self._step({"fixed": _FIXED, "bytes": _TEXT, "string": _TEXT}.get(node.kind, _NUMBER), node.size)

    def _add_union(self, node: Node) -> None:
        """A table of where each branch starts follows the step."""
        self._step(_UNION, len(node.children))
        starts, exits = [self._step(_JUMP) for _ in node.children], []
        for start, branch in zip(starts, node.children, strict=True):
            if branch.kind == "null":
                exits.append(start)
            else:
                start[1] = len(self._steps)
                self._add(branch)
                exits += [] if branch is node.children[-1] else [self._step(_JUMP)]
        for jump in exits:
            jump[1] = len(self._steps)

    def _step(self, kind: int, argument: int = 0) -> list[int]:
        self._steps.append([kind, argument])
        return self._steps[-1]


@inlined
def _read_number(data: Bytes, at: int) -> tuple[int, int]:
    """It, and where it ends: far away if it does not."""
    word, shift = 0, 0
    while shift < 70:
        byte = np.int64(data[np.uint64(at)])
        word, shift, at = word | (byte & 0x7F) << shift, shift + 7, at + 1  # type: ignore[assignment]
        if byte < 0x80:
            return shift_right(word, 1) ^ -(word & 1), at
    return 0, _FAR


@inlined
def _keep(lanes: MutableInts, cursors: MutableInts, limits: Ints, step: int, value: int) -> None:
    cursor = cursors[np.uint64(step)]
    if cursor < limits[np.uint64(step)]:
        lanes[np.uint64(cursor)] = value
    cursors[np.uint64(step)] = cursor + 1


@kernel
def read(
    data: Bytes, spans: Ints, counts: Ints, code: Ints, cursors: MutableInts, limits: Ints, lanes: MutableInts
) -> bool:
    """Whether each span of the padded data holds just its count of records. A lane that is full is only counted."""
    left, length = np.zeros(len(cursors), np.int64), np.zeros(len(cursors), np.int64)
    for span in range(len(counts)):
        at, end = spans[2 * span], spans[2 * span + 1]
        items = end - at + 1024  # Items may take no bytes, so a length that lies could cost any time.
        for _ in range(counts[span]):
            step = 0
            while step < len(cursors):
                kind, argument, following = code[np.uint64(2 * step)], code[np.uint64(2 * step + 1)], step + 1
                if kind <= _UNION:
                    value, at = _read_number(data, at)
                    if kind == _UNION:
                        if not 0 <= value < argument:
                            return False
                        following = code[np.uint64(2 * (following + value) + 1)]
                    elif kind == _TEXT:
                        if not 0 <= value <= end - at:
                            return False
                        _keep(lanes, cursors, limits, step, at)
                        value = at = at + value
                    _keep(lanes, cursors, limits, step, value)
                elif kind == _BITS:
                    _keep(lanes, cursors, limits, step, load_word(data, at))
                    at += argument
                elif kind == _FIXED:
                    _keep(lanes, cursors, limits, step, at)
                    at += argument
                    _keep(lanes, cursors, limits, step, at)
                elif kind == _JUMP:
                    following = argument
                else:
                    if left[step] == 0:  # Items come in blocks. A negative count is followed by a size in bytes.
                        value, at = _read_number(data, at)
                        if value < 0 and at < end:
                            value, at = -value, _read_number(data, at)[1]
                        if not 0 <= value <= items:
                            return False
                        left[step], length[step], items = value, length[step] + value, items - value
                    if left[step] == 0:
                        _keep(lanes, cursors, limits, step, length[step])
                        length[step], following = 0, argument
                    else:
                        left[step] -= 1
                if at > end:
                    return False
                step = following
        if at != end:
            return False
    return True


@inlined
def _write_number(out: MutableBytes, at: int, value: int) -> int:
    word = value << 1 ^ value >> 63
    while word & -0x80:
        out[np.uint64(at)] = word & 0x7F | 0x80
        word, at = shift_right(word, 7), at + 1
    out[np.uint64(at)] = word
    return at + 1


@kernel
def write(rows: int, code: Ints, cursors: MutableInts, lanes: Ints, texts: Bytes, out: MutableBytes) -> Ints:
    """Where each record starts, and the last one ends. The schemas of tables have no fixed types."""
    offsets, left, at = np.zeros(rows + 1, np.int64), np.full(len(cursors), -1, np.int64), 0
    for row in range(rows):
        step = 0
        while step < len(cursors):
            kind, argument, following = code[np.uint64(2 * step)], code[np.uint64(2 * step + 1)], step + 1
            if kind == _JUMP:
                step = argument
                continue
            value, cursor = 0, cursors[np.uint64(step)]
            if kind != _ITEM or left[step] < 0:
                value, cursors[np.uint64(step)] = lanes[np.uint64(cursor)], cursor + 1
            if kind == _TEXT:
                size = lanes[np.uint64(cursor + 1)] - value  # These lanes hold offsets: one's end is the next's start.
                at = _write_number(out, at, size)
                for index in range(size):
                    out[np.uint64(at + index)] = texts[np.uint64(value + index)]
                at += size
            elif kind <= _UNION:
                at = _write_number(out, at, value)
                if kind == _UNION:
                    following = code[np.uint64(2 * (following + value) + 1)]
            elif kind == _BITS:
                for index in range(argument):
                    out[np.uint64(at + index)] = value >> 8 * index & 0xFF
                at += argument
            else:
                if left[step] < 0:
                    left[step], at = value, _write_number(out, at, value) if value else at
                if left[step] == 0:
                    at, following = _write_number(out, at, 0), argument
                left[step] -= 1
            step = following
        offsets[row + 1] = at
    return offsets
