"""From columns to the Arrow arrays that pyarrow writes as the matching Parquet types."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.formats.parquet import settings
from tailrace.common.formats.parquet.types import PLAIN, TICKS_PER_MILLI
from tailrace.common.functions import _moments
from tailrace.common.functions.cast_times import nanos_of_milli

_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}


class ToArrow:
    def __init__(self, options: Mapping[str, str]) -> None:
        self.int96 = not settings.INT64_TIMESTAMPS.read(options)
        self._unit = None if self.int96 else _UNITS.get(settings.TIME_UNIT.read(options))
        self._zone = settings.zone_of_timestamps(options, self.int96)

    def array(self, column: pl.Series, declared: DataType, name: str) -> pa.Array:
        if declared.kind in t.TIMESTAMPS:
            return self._timestamps(column, declared, name)
        if declared.children:
            return self._nested(column, declared, name)
        array = column.rechunk().to_arrow()
        return array.cast(PLAIN[Kind.TIME], safe=False) if declared.kind is Kind.TIME else array

    def _nested(self, column: pl.Series, declared: DataType, name: str) -> pa.Array:
        missing = pa.array(~arrays.validity(column)) if column.null_count() else None
        if declared.kind is Kind.ROW:
            return pa.StructArray.from_arrays(self._fields(column, declared, name), declared.names, mask=missing)
        elements, lengths = arrays.elements_of(column)
        offsets = pa.array(arrays.offsets_of(lengths))
        if declared.kind is Kind.ARRAY:
            values = self.array(elements, declared.children[0], name)
            return pa.LargeListArray.from_arrays(offsets, values, mask=missing)
        keys, values = self._fields(elements, declared, name)
        if keys.null_count:
            raise DataError(f"A map in the column `{name}` has the key NULL, which Parquet cannot hold.")
        return pa.MapArray.from_arrays(offsets.cast(pa.int32()), keys, values, mask=missing)

    def _fields(self, struct: pl.Series, declared: DataType, name: str) -> list[pa.Array]:
        parts = zip(arrays.fields_of(struct), declared.children, strict=True)
        return [self.array(part, child, name) for part, child in parts]

    def _timestamps(self, column: pl.Series, declared: DataType, name: str) -> pa.Array:
        own = next(unit for unit, ticks in TICKS_PER_MILLI.items() if ticks == physical.ticks_per_milli(declared))
        unit = self._unit or own
        arrow = pa.timestamp(unit, "UTC" if declared.kind is Kind.TIMESTAMP_LTZ and self._zone.is_utc else None)
        if unit == own != "ns" and self._zone.is_utc:
            return column.rechunk().to_arrow().view(arrow)
        value, per_milli = pl.first(), TICKS_PER_MILLI[unit]
        parts = column.to_frame().select(millis=_moments.millis(value, declared), nanos=nanos_of_milli(value, declared))
        millis, nanos = self._zone.to_instants(arrays.integers(parts["millis"])), arrays.integers(parts["nanos"])
        if np.abs(millis).max(initial=0) >= arrays.INT64_MAX // per_milli:
            raise DataError(
                f"The column `{name}` has a timestamp outside the years 1678 to 2261, which nanoseconds cannot count.\n"
                f"  Declare it with precision 6, or set 'parquet.{settings.TIME_UNIT.name}' = 'micros'."
            )
        return pa.array(millis * per_milli + nanos // (1_000_000 // per_milli), arrow, mask=~arrays.validity(column))
