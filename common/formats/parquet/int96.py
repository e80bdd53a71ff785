"""INT96 timestamps: 8 bytes of nanoseconds, and 4 of a Julian day.

pyarrow misreads them without a word. In nanoseconds the year 9999 wraps round, and in any other unit so do the negative
nanoseconds that Flink writes before 1970. So it is given a footer in which they are plain values of 12 bytes.
"""

from __future__ import annotations

import io
from io import RawIOBase
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.common.arrays import Ints

RAW = pa.binary(12)
_EPOCH_DAY, _DAY_MS = 2_440_588, 86_400_000

# The footer is in Thrift's compact protocol. These are its types, and then numbers from parquet.thrift.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_SCHEMA, _ROW_GROUPS, _COLUMNS, _COLUMN_METADATA, _TYPE, _TYPE_LENGTH = 2, 4, 1, 3, 1, 2
_INT96, _FIXED_LENGTH = 3, 7
_Struct: TypeAlias = dict[int, tuple[int, Any]]
"""The type and the value of each field. A list is also a pair, with the type of its elements."""


def millis_and_nanos(raw: pa.Array) -> tuple[Ints, Ints]:
    values = np.frombuffer(raw.buffers()[1], [("nanos", "<i8"), ("day", "<i4")], len(raw), 12 * raw.offset)
    millis, nanos = np.divmod(values["nanos"], 1_000_000)
    return np.where(raw.is_valid(), (values["day"].astype(np.int64) - _EPOCH_DAY) * _DAY_MS + millis, 0), nanos


def raw_metadata(file: RawIOBase) -> pq.FileMetaData:
    """Of a file whose footer pyarrow has accepted."""
    file.seek(-8, io.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(-8 - size, io.SEEK_END)
    footer: _Struct = _read(io.BytesIO(file.read(size)), _STRUCT)
    stored_type, raw_type = (_I32, 2 * _INT96), (_I32, 2 * _FIXED_LENGTH)  # Thrift doubles what is not negative.
    for element in footer[_SCHEMA][1][1]:
        if element.get(_TYPE) == stored_type:
            element |= {_TYPE: raw_type, _TYPE_LENGTH: (_I32, 2 * RAW.byte_width)}
    for chunk in (chunk for group in footer[_ROW_GROUPS][1][1] for chunk in group[_COLUMNS][1][1]):
        if (column := chunk[_COLUMN_METADATA][1])[_TYPE] == stored_type:
            column[_TYPE] = raw_type
    body = _written(_STRUCT, footer)
    return pq.read_metadata(pa.BufferReader(b"PAR1" + body + len(body).to_bytes(4, "little") + b"PAR1"))


def _read(source: io.BytesIO, kind: int) -> Any:
    if kind == _STRUCT:
        fields: _Struct = {}
        number = 0
        while head := source.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _read(source, _I16) // 2
            fields[number] = head & 15, b"" if head & 15 in (_TRUE, _FALSE) else _read(source, head & 15)
        return fields
    if kind in (_LIST, _SET):
        size, element = divmod(source.read(1)[0], 16)
        return element, [_read(source, element) for _ in range(size if size < 15 else _read(source, _I32))]
    if kind in (_I16, _I32, _I64):
        byte = source.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * _read(source, kind)
    return source.read(_read(source, _I32) if kind == _BINARY else 8 if kind == _DOUBLE else 1)


def _written(kind: int, value: Any) -> bytes:
    """Always in the long forms."""
    if kind == _STRUCT:
        fields = (bytes([each[0]]) + _written(_I16, 2 * number) + _written(*each) for number, each in value.items())
        return b"".join(fields) + b"\0"
    if kind in (_LIST, _SET):
        element, items = value
        return (
            bytes([0xF0 | element]) + _written(_I32, len(items)) + b"".join(_written(element, each) for each in items)
        )
    if kind in (_I16, _I32, _I64):
        return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _written(kind, value // 128)
    return (_written(_I32, len(value)) if kind == _BINARY else b"") + bytes(value)
