"""Between Arrow tables and the engine's columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast
from tailrace.common.plan.node import Field
from tailrace.table._syntax import refusal

_PLAIN = {
    pa.null(): t.NULL,
    pa.bool_(): t.BOOLEAN,
    pa.int8(): t.TINYINT,
    **dict.fromkeys([pa.int16(), pa.uint8()], t.SMALLINT),
    **dict.fromkeys([pa.int32(), pa.uint16()], t.INT),
    **dict.fromkeys([pa.int64(), pa.uint32()], t.BIGINT),
    pa.uint64(): t.decimal(20, 0),
    **dict.fromkeys([pa.float32(), pa.float16()], t.FLOAT),
    pa.float64(): t.DOUBLE,
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], t.STRING),
    **dict.fromkeys([pa.binary(), pa.large_binary(), pa.binary_view()], t.BYTES),
    **dict.fromkeys([pa.date32(), pa.date64()], t.DATE),
}
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_TEXT_AND_BYTES = {pl.String(): pa.string(), pl.Binary(): pa.binary()}


def from_arrow(column: pa.ChunkedArray | pa.Array, name: str) -> tuple[pl.Series, DataType]:
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    own, kinds = values.type, pa.types
    if kinds.is_dictionary(own):
        return from_arrow(pl.Series(values).cast(pl.Series(values.dictionary).dtype).to_arrow(), name)
    valid = values.is_valid().to_numpy(zero_copy_only=False)
    if kinds.is_struct(own):
        fields, types = zip(*(from_arrow(field, name) for field in values.flatten()), strict=True)
        rows = arrays.gather([arrays.struct_of(fields)], np.where(valid, np.arange(len(valid)), -1))[0]
        return rows, t.row(own.names, types)
    if kinds.is_nested(own) and not kinds.is_union(own):
        lists = values.cast(pa.list_(own.field(0))) if kinds.is_map(own) else values
        elements, inner = from_arrow(lists.flatten(), name)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
        return arrays.lists_of(elements, lengths, valid), t.map_of(*inner.children) if kinds.is_map(own) else t.array(
            inner
        )
    if kinds.is_timestamp(own):
        sql_type = (t.timestamp_ltz if own.tz else t.timestamp)(_DIGITS[own.unit])
        ticks = pl.lit(pl.Series(values.cast(pa.int64()))) * (1000 if own.unit == "s" else 1)
        return pl.select(physical.from_unscaled(ticks, sql_type)).to_series(), sql_type
    if kinds.is_time(own):
        millis = pl.Series(values).to_physical() // 1_000_000
        return (millis * 1_000_000).cast(pl.Time), DataType(Kind.TIME, min(_DIGITS[own.unit], 3))
    if kinds.is_duration(own):
        return pl.Series(values).dt.total_milliseconds(), t.INTERVAL_MILLIS
    if kinds.is_decimal(own) and 0 <= own.scale <= own.precision <= t.MAX_DECIMAL_DIGITS:
        return pl.Series(values.cast(pa.decimal128(own.precision, own.scale))), t.decimal(own.precision, own.scale)
    if own not in _PLAIN:
        raise refusal(f"The column `{name}` holds {own}, for which SQL has no type.")
    return pl.Series(values).cast(physical.dtype(_PLAIN[own])), _PLAIN[own]


def to_arrow(batches: Iterable[Batch], fields: Sequence[Field], local: Config | None = None) -> pa.Table:
    """What is left of a changelog. With `local`, instants become the times of its zone."""
    nothing = Batch([physical.nulls(field.type, 0) for field in fields], 0)
    rows, names = _remaining(Batch.concat(list(batches) or [nothing])), [field.name for field in fields]
    types, columns = [field.type for field in fields], rows.columns
    if local:
        shown = [t.timestamp(each.precision) if each.kind is Kind.TIMESTAMP_LTZ else each for each in types]
        casts = [cast(Column(index, own), shown[index]) for index, own in enumerate(types)]
        types, columns = shown, Program(casts, names, local)(rows) if rows.size else columns
    return pa.Table.from_arrays(list(map(_to_array, columns, types)), names)


def _remaining(changes: Batch) -> Batch:
    """A retraction takes back the oldest copy of its row."""
    if changes.kinds is None:
        return changes
    frame = arrays.frame_of(changes.columns)
    added = pl.col("added")
    stays = added & (added.cum_sum().over(frame.columns) > (~added).sum().over(frame.columns))
    return changes.filter(frame.with_columns(added=pl.Series(changes.signs() > 0)).select(stays).to_series().to_numpy())


def _to_array(column: pl.Series, sql_type: DataType) -> pa.Array:
    kind, missing = sql_type.kind, column.is_null().rechunk().to_arrow()
    if kind is Kind.ROW:
        fields = map(_to_array, arrays.fields_of(column), sql_type.children)
        return pa.StructArray.from_arrays(list(fields), sql_type.names, mask=missing)
    if sql_type.children:
        elements, lengths = arrays.elements_of(column)
        offsets = pa.array(arrays.offsets_of(lengths), pa.int32())
        if kind is Kind.ARRAY:
            return pa.ListArray.from_arrays(offsets, _to_array(elements, sql_type.children[0]), mask=missing)
        keys, values = map(_to_array, arrays.fields_of(elements), sql_type.children)
        if keys.null_count:
            raise DataError("A map has a NULL key, which Arrow cannot hold.")
        return pa.MapArray.from_arrays(offsets, keys, values, mask=missing)
    if kind in t.TIMESTAMPS:
        ticks = column.to_physical().cast(pl.Int64, strict=False)
        if ticks.null_count() > column.null_count():
            raise DataError("A timestamp in nanoseconds is outside the years 1677 to 2262.\n  Cast it to TIMESTAMP(6).")
        unit = {1: "ms", 1_000: "us", 1_000_000: "ns"}[physical.ticks_per_milli(sql_type)]
        return ticks.rechunk().to_arrow().cast(pa.timestamp(unit, "UTC" if kind is Kind.TIMESTAMP_LTZ else None))
    values = (column.cast(pl.Duration("ms")) if kind is Kind.INTERVAL_MILLIS else column).rechunk().to_arrow()
    return values.cast(_TEXT_AND_BYTES[column.dtype]) if column.dtype in _TEXT_AND_BYTES else values
