"""From the columns of a file to those of the declared types. A value fits exactly, or is refused.

Only digits of a second past the declared precision are dropped.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
from tailrace.common.formats.parquet import int96
from tailrace.common.formats.parquet.settings import FAIL_ON_MISSING, zone_of_timestamps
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
    options: Mapping[str, str]
    has_int96: bool

    def name_among(self, stored: Sequence[str], name: str, within: str = "") -> str | None:
        found = [each for each in stored if each == name] or [each for each in stored if each.lower() == name.lower()]
        if len(found) > 1:
            raise DataError(f"The column `{within}{name}` could be any of `{'`, `'.join(found)}`.")
        if not found and FAIL_ON_MISSING.read(self.options):
            raise DataError(
                f"The file has no column `{within}{name}`.\n  {suggest(name, stored)} "
                f"To read NULL where a file lacks a column, set 'parquet.{FAIL_ON_MISSING.name}' = 'false'."
            )
        return found[0] if found else None

    def column(self, array: pa.Array, field: Field) -> pl.Series:
        array, declared = _unwrapped(array, field.type), field.type
        if array.null_count == len(array):  # pandas gives such a column whatever type it likes.
            return physical.nulls(declared, len(array))
        stored = t.timestamp(9) if self.has_int96 and array.type == int96.RAW else sql_type_of(array.type)
        if stored is None or stored.kind not in {declared.kind, *_HOLDS_ALSO.get(declared.kind, ())}:
            raise DataError(
                f"The column `{field.name}` is declared {declared.bare()}, but the file holds {stored or array.type}."
                + "\n  Declare that type, and convert it with CAST." * (stored is not None)
            )
        try:
            return self._converted(array, field, stored)
        except (pa.ArrowInvalid, pl.exceptions.ComputeError) as error:
            raise DataError(
                f"The column `{field.name}` holds a value that is no {declared.bare()}: {error}.\n"
                f"  Declare it as {t.BYTES if stored.kind in t.TEXTS else stored}."
            ) from None

    def _converted(self, array: pa.Array, field: Field, stored: DataType) -> pl.Series:
        declared = field.type
        match declared.kind:
            case Kind.ROW:
                return self._rows(array, field)
            case Kind.ARRAY | Kind.MAP | Kind.MULTISET:
                return self._lists(array, field)
            case Kind.BITMAP:
                return self._lists(array, Field(field.name, t.array(t.BIGINT))).list.unique().list.sort()
            case Kind.VARIANT:
                texts = Batch([self.column(array, Field(field.name, t.STRING))], len(array))
                return Program([call("PARSE_JSON", Column(0, t.STRING))], [field.name], {})(texts)[0]
            case Kind.TIMESTAMP | Kind.TIMESTAMP_LTZ:
                return self._timestamps(array, declared)
            case Kind.CHAR | Kind.VARCHAR:  # Only on its way from bytes is text checked to be UTF-8.
                return pl.Series(array.cast(pa.binary_view())).cast(pl.String)
            case Kind.BINARY | Kind.VARBINARY:
                return pl.Series(array).cast(pl.Binary)
            case Kind.DECIMAL:
                exact = array.cast(pa.decimal128(20, 0)) if pa.types.is_integer(array.type) else array
                return pl.Series(exact.cast(pa.decimal128(declared.precision, declared.scale)))
            case Kind.FLOAT | Kind.DOUBLE if stored.kind is Kind.DECIMAL:  # Only text is rounded correctly.
                return pl.Series(array.cast(pa.string()).cast(PLAIN[declared.kind]))
        return pl.Series(array.cast(PLAIN[declared.kind], safe=declared.kind not in t.FLOATS | {Kind.TIME}))

    def _rows(self, array: pa.Array, field: Field) -> pl.Series:
        stored, parts, children = [child.name for child in array.type], array.flatten(), []
        for name, child in zip(field.type.names, field.type.children, strict=True):
            found = self.name_among(stored, name, f"{field.name}.")
            values = pa.nulls(len(array)) if found is None else parts[stored.index(found)]
            children.append(self.column(values, Field(f"{field.name}.{name}", child)))
        rows = arrays.struct_of(children)
        if not array.null_count:
            return rows
        return arrays.gather([rows], np.where(array.is_valid(), np.arange(len(array)), -1))[0]

    def _lists(self, array: pa.Array, field: Field) -> pl.Series:
        element = field.type.children[0]
        if field.type.kind in t.MAPS:
            pair = array.type.field(0)
            element, array = t.row([child.name for child in pair.type], field.type.children), array.view(pa.list_(pair))
        elements = self.column(array.flatten(), Field(f"{field.name}[]", element))
        lengths = np.asarray(pc.list_value_length(array).fill_null(0), np.int64)
        return arrays.lists_of(elements, lengths, np.asarray(array.is_valid()))

    def _timestamps(self, array: pa.Array, declared: DataType) -> pl.Series:
        zone = zone_of_timestamps(self.options, array.type == int96.RAW)
        if array.type == int96.RAW:
            millis, nanos = int96.millis_and_nanos(array)
        else:
            per_milli, zone = TICKS_PER_MILLI[array.type.unit], Zone.named("UTC") if array.type.tz else zone
            if (declared.precision, per_milli) in ((3, 1), (6, 1000)) and zone.is_utc:
                return pl.Series(array.view(pa.timestamp(array.type.unit)))
            millis, rest = np.divmod(np.asarray(array.view(pa.int64()).fill_null(0)), per_milli)
            nanos = rest * (1_000_000 // per_milli)
        local = arrays.from_numbers(zone.to_local(millis), valid=np.asarray(array.is_valid()))
        parts = pl.DataFrame({"millis": local, "nanos": nanos})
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
