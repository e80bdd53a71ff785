"""The values of one column of a datagen table."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, options, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast
from tailrace.common.options import Option

_Value = TypeVar("_Value")
_DAY_MS = 86_400_000
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError("a number")


KIND = Option("fields.#.kind", options.one_of("random", "sequence"), "random", "How the column # is filled.")
START = Option("fields.#.start", options.integer(), 0, "It is the first value of the sequence.")
END = Option("fields.#.end", options.integer(), 0, "It is the last value of the sequence.")
MIN = Option("fields.#.min", _number, 0.0, "The least random number. By default the type's.")
MAX = Option("fields.#.max", _number, 0.0, "The greatest random number. By default the type's.")
MAX_PAST = Option("fields.#.max-past", options.duration_ms, 0, "How far before now a random timestamp may lie.")
LENGTH = Option("fields.#.length", options.integer(0, 10_000), 0, "Of a text, by default 100; of a collection, 3.")
VAR_LEN = Option("fields.#.var-len", options.boolean, False, "Let a text be shorter than its length, at random.")
NULL_RATE = Option("fields.#.null-rate", _number, 0.0, "The share of NULLs, from 0 to 1.")
FIELD_OPTIONS: list[Option[Any]] = [KIND, START, END, MIN, MAX, MAX_PAST, LENGTH, VAR_LEN, NULL_RATE]


class Draw(NamedTuple):
    random: np.random.Generator
    numbers: Ints
    """Those of the rows."""
    now_ms: int


class Generator:
    def __init__(self, prefix: str, target: DataType, settings: Mapping[str, str]) -> None:
        self.options: list[Option[Any]] = []
        """Those that suit this column, under their full names."""
        self.count: int | None = None
        self._prefix, self._type, self._settings = prefix, target, settings
        kind = target.kind
        if self._read(KIND) == "sequence":
            if kind not in t.NUMBERS | t.TEXTS:
                raise SqlError(f"'{prefix}.kind' cannot be a sequence for a column of {target.bare()}.")
            self._start = self._read(START, required=True)
            self.count = max(self._read(END, required=True) - self._start + 1, 0)
            return
        if kind in (Kind.VARIANT, Kind.BITMAP):
            raise SqlError(f"The datagen connector cannot make a {kind}.")
        self._null_rate = self._read(NULL_RATE)
        if kind in t.NUMBERS | t.INTERVALS:
            self._range = self._bounds()
        elif kind in t.TIMESTAMPS:
            self._max_past_ms = self._read(MAX_PAST)
        elif kind in t.TEXTS | t.BINARIES:
            self._length = self._read(
                replace(LENGTH, default=100 if target.precision == t.MAX_LENGTH else target.precision)
            )
            self._varies = self._read(VAR_LEN)
        elif kind is Kind.ARRAY or kind in t.MAPS:
            self._length = self._read(replace(LENGTH, default=3))
        names = target.names or (("key", "value") if kind is Kind.MAP else ("element", "count"))
        self._children = [
            Generator(f"{prefix}.{name}", child, settings) for name, child in zip(names, target.children, strict=False)
        ]
        self.options += [option for child in self._children for option in child.options]

    def values(self, draw: Draw) -> pl.Series:
        if self.count is not None:
            return self._converted(draw.numbers + self._start, t.BIGINT)
        column = self._random_values(draw)
        if self._null_rate and self._type.nullable:
            missing = draw.random.random(len(column)) < self._null_rate
            return arrays.gather([column], np.where(missing, -1, np.arange(len(column))))[0]
        return column

    def _random_values(self, draw: Draw) -> pl.Series:
        kind, size, random, dtype = self._type.kind, len(draw.numbers), draw.random, physical.dtype(self._type)
        if kind in t.INTEGERS | t.INTERVALS:
            return arrays.from_numbers(random.integers(*self._range, size, endpoint=True), dtype)
        if kind in t.NUMBERS:
            low, high = self._range
            share = random.random(size)
            return self._converted(np.clip(low * (1 - share) + high * share, low, high), t.DOUBLE)
        if kind in t.TIMESTAMPS:
            millis = draw.now_ms - random.integers(0, self._max_past_ms, size, endpoint=True)
            return self._converted(millis, DataType(kind, 3))
        if kind in (Kind.DATE, Kind.TIME):
            return self._converted(np.full(size, draw.now_ms), t.timestamp())
        if kind is Kind.BOOLEAN:
            return pl.Series(random.random(size) < 0.5)
        if kind is Kind.ROW:
            return arrays.struct_of([child.values(draw) for child in self._children])
        if kind in t.TEXTS | t.BINARIES:
            lengths = (
                random.integers(1, self._length, size, endpoint=True)
                if self._varies and self._length
                else np.full(size, self._length)
            )
            data = np.frombuffer(random.bytes(int(lengths.sum())), np.uint8)
            layout, data = (pa.large_string(), _HEX_DIGITS[data & 15]) if kind in t.TEXTS else (pa.large_binary(), data)
            return arrays.from_buffers(layout, size, None, arrays.offsets_of(lengths), data)
        parts = [child.values(draw._replace(numbers=draw.numbers.repeat(self._length))) for child in self._children]
        if kind is Kind.ARRAY:
            return arrays.lists_of(parts[0], np.full(size, self._length))
        entries = arrays.struct_of(
            [parts[0], pl.repeat(1, len(parts[0]), dtype=pl.Int32, eager=True) if kind is Kind.MULTISET else parts[1]]
        )
        return arrays.lists_of(entries, np.full(size, self._length)).list.filter(
            pl.element().struct.field("f0").is_first_distinct()
        )

    def _bounds(self) -> tuple[Any, Any]:
        target, dtype = self._type, physical.dtype(self._type)
        if dtype.is_integer():
            limits = np.iinfo(str(dtype).lower())
            least = 0 if target.kind in t.INTERVALS else int(limits.min)
            parse, largest = options.integer(least, int(limits.max)), int(limits.max)
            bounds: tuple[Any, Any] = (
                self._read(Option(MIN.name, parse, least, "")),
                self._read(Option(MAX.name, parse, largest, "")),
            )
        else:
            highest = (
                (10**target.precision - 1) / 10**target.scale * (1 - 1e-15)
                if dtype.is_decimal()
                else float(np.finfo(str(dtype).lower()).max)
            )
            bounds = self._read(replace(MIN, default=0.0)), self._read(replace(MAX, default=highest))
        if bounds[0] > bounds[1]:
            raise SqlError(f"'{self._prefix}.min' is greater than '{self._prefix}.max'.")
        return bounds

    def _converted(self, numbers: np.ndarray[Any, Any], source: DataType) -> pl.Series:
        column = arrays.from_numbers(numbers, physical.dtype(source))
        return Program([cast(Column(0, source), self._type)], [self._prefix], {})(Batch([column], len(column)))[0]

    def _read(self, template: Option[_Value], required: bool = False) -> _Value:
        option = replace(template, name=template.name.replace("fields.#", self._prefix))
        self.options.append(option)
        return option.require(self._settings) if required else option.read(self._settings)
