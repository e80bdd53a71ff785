"""Between the lanes of Avro's scalar types and columns."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats._fields import texts
from tailrace.common.formats.avro.schema import TICKS_PER_MILLI, Node

_DAY_NS = 86_400 * 10**9
_DECIMAL_BYTES = np.arange(-16, 0)


def from_lane(node: Node, lane: Ints, data: Bytes, target: DataType) -> pl.Series | None:
    """None if the types do not go together. A value that does not fit raises Polars' errors, or OverflowError."""
    kind, dtype = target.kind, physical.dtype(target)
    match node.kind:
        case "boolean" if kind is Kind.BOOLEAN:
            _require(lane & 0xFF <= 1)
            return pl.Series(lane & 1 == 1)
        case "float" | "double" if kind in t.FLOATS:
            floats = lane.view(np.float64) if node.kind == "double" else lane.astype(np.int32).view(np.float32)
            return arrays.from_numbers(floats, dtype)
        case "int" | "long":
            return arrays.from_numbers(lane, dtype) if kind in t.NUMBERS else _times(node, lane, target)
        case "enum" if kind in t.TEXTS:
            _require((lane >= 0) & (lane < len(node.names)))
            return arrays.gather([pl.Series(node.names, dtype=pl.String)], lane)[0]
        case "bytes" | "fixed" if node.logical == "decimal" and kind not in t.BINARIES:
            if kind in t.FLOATS | {Kind.DECIMAL} and 0 <= node.scale <= t.MAX_DECIMAL_DIGITS:
                return _decimals(lane, data, node.scale, target)
        case "bytes" | "string" | "fixed" if kind in t.TEXTS | t.BINARIES:
            return texts(data, lane, None).cast(pl.Binary).cast(dtype)  # The way back from bytes checks the UTF-8.
    return None


def to_lane(node: Node, column: pl.Series, sql_type: DataType) -> tuple[Ints, Bytes | None]:
    """For texts it gives offsets and bytes."""
    if sql_type.kind is Kind.DECIMAL:
        return _decimal_bytes(column)
    if sql_type.kind in t.TEXTS | t.BINARIES:
        return arrays.text_bytes(column)
    if sql_type.kind in t.FLOATS:
        return column.to_numpy().view(np.int64 if node.kind == "double" else np.int32).astype(np.int64), None
    if sql_type.kind is Kind.TIME:
        return arrays.integers(column) // (1_000_000 // TICKS_PER_MILLI[node.logical.removeprefix("time-")]), None
    return arrays.integers(column), None


def _times(node: Node, ticks: Ints, target: DataType) -> pl.Series | None:
    """As in Flink, a plain number counts days or milliseconds."""
    what, _, unit = node.logical.removeprefix("local-").partition("-")
    per_milli = TICKS_PER_MILLI.get(unit, 1)
    if target.kind is Kind.DATE and what in ("", "date"):
        return arrays.from_numbers(ticks).cast(pl.Int32).cast(pl.Date)
    if target.kind is Kind.TIME and what in ("", "time"):
        _require((ticks >= 0) & (ticks < _DAY_NS // (1_000_000 // per_milli)))
        return arrays.from_numbers(ticks * (1_000_000 // per_milli), pl.Time())
    if target.kind not in t.TIMESTAMPS or what not in ("", "timestamp"):
        return None
    if (wanted := physical.ticks_per_milli(target)) == per_milli and target.precision <= 6:
        return arrays.from_numbers(ticks, physical.dtype(target))
    scaled = pl.lit(arrays.from_numbers(ticks)).cast(pl.Int128) * wanted // per_milli
    return pl.select(physical.from_unscaled(scaled, target)).to_series()


def _decimals(spans: Ints, data: Bytes, scale: int, target: DataType) -> pl.Series:
    """They are big-endian two's complement, of any length."""
    starts, ends = spans[0::2], spans[1::2]
    places = ends[:, None] + _DECIMAL_BYTES
    signs = np.where((data[starts] >= 0x80) & (ends > starts), 0xFF, 0).astype(np.uint8)
    digits = np.where(places >= starts[:, None], data[np.maximum(places, 0)], signs[:, None])
    for row in np.flatnonzero(ends - starts > 16):  # All that is before the last 16 bytes must be their sign.
        int.from_bytes(data[starts[row] : ends[row]], signed=True).to_bytes(16, signed=True)
    halves = np.ascontiguousarray(digits[:, ::-1]).view(np.int64).ravel()
    exact = arrays.from_decimal_halves(halves, pl.Decimal(t.MAX_DECIMAL_DIGITS, scale))
    _require(exact.to_physical().is_between(1 - 10**t.MAX_DECIMAL_DIGITS, 10**t.MAX_DECIMAL_DIGITS - 1).to_numpy())
    if target.kind is Kind.DECIMAL and target.scale < scale:
        exact = exact.round(target.scale, mode="half_away_from_zero")
    return exact.cast(physical.dtype(target))


def _decimal_bytes(column: pl.Series) -> tuple[Ints, Bytes]:
    digits = arrays.decimal_halves(column).view(np.uint8).reshape(-1, 16)[:, ::-1]
    # A leading byte can go if it only repeats the sign of the next.
    needed = digits[:, :-1] != np.where(digits[:, 1:] >= 0x80, 0xFF, 0).astype(np.uint8)
    kept = np.logical_or.accumulate(np.column_stack([needed, np.ones(len(digits), np.bool_)]), axis=1)
    return arrays.offsets_of(kept.sum(axis=1)), digits[kept]


def _require(fits: arrays.Flags) -> None:
    if not fits.all():
        raise OverflowError
