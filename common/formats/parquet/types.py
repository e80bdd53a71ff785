"""SQL types, and the Arrow types that stand for Parquet's."""

from __future__ import annotations

import pyarrow as pa

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind

TICKS_PER_MILLI = {"ms": 1, "us": 1_000, "ns": 1_000_000}
PLAIN = {
    Kind.NULL: pa.null(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.TINYINT: pa.int8(),
    Kind.SMALLINT: pa.int16(),
    Kind.INT: pa.int32(),
    Kind.BIGINT: pa.int64(),
    Kind.FLOAT: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time32("ms"),
    Kind.INTERVAL_MONTHS: pa.int32(),
    Kind.INTERVAL_MILLIS: pa.int64(),
}
_STORED = {
    **{arrow: DataType(kind) for kind, arrow in PLAIN.items() if kind not in t.INTERVALS},
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], t.STRING),
    **dict.fromkeys([pa.binary(), pa.large_binary(), pa.binary_view()], t.BYTES),
    **dict.fromkeys([pa.time32("ms"), pa.time64("us"), pa.time64("ns")], DataType(Kind.TIME, 3)),
    pa.uint8(): t.SMALLINT,
    pa.uint16(): t.INT,
    pa.uint32(): t.BIGINT,
    pa.uint64(): t.decimal(20, 0),
    pa.float16(): t.FLOAT,
    pa.date64(): t.DATE,
}


def sql_type_of(arrow: pa.DataType) -> DataType | None:
    """The type that holds every value of a stored column. Parts of it that have none are NULL."""

    def part(field: pa.Field) -> DataType:
        return sql_type_of(field.type) or t.NULL

    match arrow:
        case pa.DictionaryType():
            return sql_type_of(arrow.value_type)
        case pa.BaseExtensionType():
            return t.STRING if arrow == pa.uuid() else sql_type_of(arrow.storage_type)
        case pa.TimestampType():
            precision = {"s": 0, "ms": 3, "us": 6, "ns": 9}[arrow.unit]
            return t.timestamp_ltz(precision) if arrow.tz else t.timestamp(precision)
        case pa.DurationType():
            return t.BIGINT
        case pa.MapType():
            return t.map_of(part(arrow.key_field), part(arrow.item_field))
        case pa.StructType():
            return t.row([field.name for field in arrow], map(part, arrow))
        case _ if pa.types.is_decimal(arrow):
            return t.decimal(arrow.precision, arrow.scale)
        case _ if pa.types.is_fixed_size_binary(arrow):
            return t.BYTES
        case _ if hasattr(arrow, "value_field"):
            return t.array(part(arrow.value_field))
    return _STORED.get(arrow)
