"""From the columns of a file to those of the declared types. A value fits exactly, or is refused.

Only digits of a second past the declared precision are dropped.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError, suggest
from tailrace.common.expressions import Column
from tailrace.common.formats.parquet.settings import FAIL_ON_MISSING
from tailrace.common.formats.parquet.types import PLAIN, TICKS_PER_MILLI, sql_type_of
from tailrace.common.functions import Program, call
from tailrace.common.functions.cast_times import moment_of
from tailrace.common.plan.node import Field
from tailrace.common.zones import Zone

_HOLDS_ALSO = {
    **dict.fromkeys(t.EXACT_NUMBERS | {Kind.DOUBLE}, t.EXACT_NUMBERS),
    **dict.fromkeys(t.TEXTS | t.BINARIES, t.TEXTS | t.BINARIES),
    **dict.fromkeys(t.TIMESTAMPS, t.TIMESTAMPS),
    **dict.fromkeys(t.INTERVALS, t.INTEGERS),
    Kind.DOUBLE: t.NUMBERS,
    Kind.FLOAT: t.EXACT_NUMBERS,
    Kind.MULTISET: t.MAPS,
    Kind.VARIANT: t.TEXTS,
    Kind.BITMAP: frozenset({Kind.ARRAY}),
}


@dataclass(frozen=True)
class FromArrow:
    zone: Zone
    """In which the stored timestamps are instants."""
    fails_on_missing: bool

    def name_among(self, stored: Sequence[str], name: str, within: str = "") -> str | None:
        found = [each for each in stored if each == name] or [each for each in stored if each.lower() == name.lower()]
        if len(found) > 1:
            raise DataError(f"The column `{within}{name}` could be any of `{'`, `'.join(found)}`.")
        if not found and self.fails_on_missing:
            raise DataError(
                f"The file has no column `{within}{name}`.\n  {suggest(name, stored)} "
                f"To read NULL where a file lacks a column, set 'parquet.{FAIL_ON_MISSING.name}' = 'false'."
            )
        return found[0] if found else None

    def has_nanoseconds(self, declared: DataType) -> bool:
        is_fine = declared.kind in t.TIMESTAMPS and declared.precision > 6
        return is_fine or any(map(self.has_nanoseconds, declared.children))

    def column(self, readings: Sequence[pa.Array], field: Field) -> pl.Series:
        """A second reading of the column has the last 64 bits of INT96 timestamps in nanoseconds."""
        array, declared = _unwrapped(readings[0], field.type), field.type
        if array.null_count == len(array):  # pandas gives such a column whatever type it likes.
            return physical.nulls(declared, len(array))
        stored = sql_type_of(array.type)
        if stored is None or stored.kind not in {declared.kind, *_HOLDS_ALSO.get(declared.kind, ())}:
            raise DataError(
                f"The column `{field.name}` is declared {declared.bare()}, but the file holds {stored or array.type}."
                + "\n  Declare that type, and convert it with CAST." * (stored is not None)
            )
        try:
            return self._converted([array, *readings[1:]], field, stored)
        except pa.ArrowInvalid as error:
            raise DataError(
                f"The column `{field.name}` holds a value that is no {declared.bare()}: {error}.\n"
                f"  Declare it as {t.BYTES if stored.kind in t.TEXTS else stored}."
            ) from None

    def _converted(self, readings: Sequence[pa.Array], field: Field, stored: DataType) -> pl.Series:
        array, declared = readings[0], field.type
        match declared.kind:
            case Kind.ROW:
                return self._rows(readings, field)
            case Kind.ARRAY | Kind.MAP | Kind.MULTISET:
                return self._lists(readings, field)
            case Kind.BITMAP:
                return self._lists(readings, Field(field.name, t.array(t.BIGINT))).list.unique().list.sort()
            case Kind.VARIANT:
                texts = Batch([self.column(readings, Field(field.name, t.STRING))], len(array))
                return Program([call("PARSE_JSON", Column(0, t.STRING))], [field.name], {})(texts)[0]
            case Kind.TIMESTAMP | Kind.TIMESTAMP_LTZ:
                return self._timestamps(readings, declared)
            case Kind.CHAR | Kind.VARCHAR:
                texts = (array if stored.kind in t.TEXTS else array.cast(pa.binary_view())).cast(pa.string_view())
                texts.validate(full=True)  # Neither pyarrow's reader nor Polars checks that it is UTF-8.
                return pl.Series(texts)
            case Kind.BINARY | Kind.VARBINARY:
                return pl.Series(array).cast(pl.Binary)
            case Kind.DECIMAL:
                exact = array.cast(pa.decimal128(20, 0)) if pa.types.is_integer(array.type) else array
                return pl.Series(exact.cast(pa.decimal128(declared.precision, declared.scale)))
            case Kind.FLOAT | Kind.DOUBLE if stored.kind is Kind.DECIMAL:  # Only text is rounded correctly.
                return pl.Series(array.cast(pa.string()).cast(PLAIN[declared.kind]))
        return pl.Series(array.cast(PLAIN[declared.kind], safe=declared.kind not in t.FLOATS | {Kind.TIME}))

    def _rows(self, readings: Sequence[pa.Array], field: Field) -> pl.Series:
        array, children = readings[0], []
        stored, parts = [child.name for child in array.type], [each.flatten() for each in readings]
        for name, child in zip(field.type.names, field.type.children, strict=True):
            found = self.name_among(stored, name, f"{field.name}.")
            values = [each[stored.index(found)] for each in parts] if found else [pa.nulls(len(array))]
            children.append(self.column(values, Field(f"{field.name}.{name}", child)))
        rows = arrays.struct_of(children)
        if not array.null_count:
            return rows
        return arrays.gather([rows], np.where(array.is_valid(), np.arange(len(array)), -1))[0]

    def _lists(self, readings: Sequence[pa.Array], field: Field) -> pl.Series:
        element = field.type.children[0]
        if field.type.kind in t.MAPS:
            pair = readings[0].type.field(0).type
            element = t.row([child.name for child in pair], field.type.children)
            readings = [each.view(pa.list_(each.type.field(0))) for each in readings]
        elements = self.column([each.flatten() for each in readings], Field(f"{field.name}[]", element))
        lengths = np.asarray(pc.list_value_length(readings[0]).fill_null(0), np.int64)
        return arrays.lists_of(elements, lengths, np.asarray(readings[0].is_valid()))

    def _timestamps(self, readings: Sequence[pa.Array], declared: DataType) -> pl.Series:
        array = readings[0]
        per_milli, is_shifted = TICKS_PER_MILLI[array.type.unit], not (self.zone.is_utc or array.type.tz)
        if (declared.precision, per_milli) in ((3, 1), (6, 1000)) and not is_shifted:
            return pl.Series(array.view(pa.timestamp(array.type.unit)))
        ticks, *finer = (np.asarray(each.view(pa.int64()).fill_null(0)) for each in readings)
        millis, rest = np.divmod(ticks, per_milli)
        is_int96 = finer and readings[1].type != array.type
        nanos = finer[0] - millis * 1_000_000 if is_int96 else rest * (1_000_000 // per_milli)
        millis = arrays.from_numbers(
            self.zone.to_local(millis) if is_shifted else millis, valid=np.asarray(array.is_valid())
        )
        parts = pl.DataFrame({"millis": millis, "nanos": nanos})
        return parts.select(moment_of(pl.col("millis"), pl.col("nanos"), declared)).to_series()


def _unwrapped(array: pa.Array, declared: DataType) -> pa.Array:
    """Without what pyarrow adds to the types of Parquet itself."""
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    if array.type == pa.uuid() and declared.kind in t.TEXTS:
        digits = pl.Series(array.storage).bin.encode("hex")
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-").to_arrow()
    if pa.types.is_duration(array.type):
        return (
            array.cast(pa.duration("ms"), safe=False).view(pa.int64())
            if declared.kind in t.INTERVALS
            else array.view(pa.int64())
        )
    return array.storage if isinstance(array, pa.ExtensionArray) else array
