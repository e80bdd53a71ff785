"""HASH_CODE, which gives what Java's `hashCode` does, so that rows fall into the same buckets as in Flink."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.functions import _moments, cast_times
from tailrace.common.functions.decimals import digits_of
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import any_of, takes

_HASHABLE = any_of(t.NUMBERS | t.TEXTS | t.TIMESTAMPS | {Kind.BOOLEAN, Kind.DATE, Kind.TIME}, t.INT)
_WORD = 2**32


@function("HASH_CODE(value)", takes(_HASHABLE, gives=t.INT), "Java's hash code of a number, a text or a time.")
def hash_code(call: Invocation, value: pl.Expr) -> pl.Expr:
    return _hash(call, value).cast(pl.Int32, wrap_numerical=True)


def _hash(call: Invocation, value: pl.Expr) -> pl.Expr:
    source = call.types[0]
    match source.kind:
        case Kind.CHAR | Kind.VARCHAR:
            return call.apply(_of_text, value).abs()
        case Kind.BOOLEAN:
            return 1237 - 6 * value.cast(pl.Int32)
        case Kind.BIGINT:
            return _of_long(value)
        case Kind.FLOAT:
            return value.fill_nan(float("nan")).reinterpret(dtype=pl.Int32)
        case Kind.DOUBLE:
            return _of_long(value.fill_nan(float("nan")).reinterpret(dtype=pl.Int64))
        case Kind.DECIMAL:
            digits = digits_of(value)
            words = [digits.abs() // pl.lit(_WORD**place, pl.Int128) % _WORD * int(31**place) for place in range(4)]
            return sum(words[1:], words[0]) * digits.sign() * 31 + source.scale
        case Kind.TIME:
            return _moments.millis(value, source)
        case Kind.TIMESTAMP | Kind.TIMESTAMP_LTZ:
            return _of_long(_moments.millis(value, source)) * 31 + cast_times.nanos_of_milli(value, source)
    return physical.unscaled(value)


def _of_long(value: pl.Expr) -> pl.Expr:
    return value.xor(value // _WORD)


def _of_text(text: pl.Series) -> pl.Series:
    """The sum of each UTF-16 unit times 31 to the power of how many follow it."""
    offsets, data = arrays.text_bytes(text)
    data = data[offsets[0] : offsets[-1]]
    units = np.frombuffer(data.tobytes().decode().encode("utf-16-le"), np.uint16)
    offsets = offsets - offsets[0]
    if len(units) < len(data):
        offsets = arrays.offsets_of((data & 0xC0 != 0x80).astype(np.int64) + (data >= 0xF0))[offsets]
    lengths = np.diff(offsets)
    powers = np.cumprod(np.r_[1, np.full(lengths.max(initial=0), 31)])
    sums = arrays.offsets_of(units * powers[np.repeat(offsets[1:], lengths) - np.arange(1, len(units) + 1)])
    return arrays.from_numbers(np.diff(sums[offsets]).astype(np.int32), valid=arrays.validity(text))
