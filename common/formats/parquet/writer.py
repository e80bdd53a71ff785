"""Writing Parquet files. Rows wait in memory until they make a row group, or the connector wants the memory back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats._whole_files import Append, FileEncoder, OpenFile
from tailrace.common.formats.parquet import settings
from tailrace.common.formats.parquet.to_arrow import ToArrow
from tailrace.common.plan.node import Field

_ARRAY_BYTES = 500
"""What a column of a batch takes beside its values, and half of what a column of a row group adds to the footer."""
_WRITER_BYTES = 48 << 10


@dataclass(frozen=True, slots=True)
class Rows:
    """Slicing these is far cheaper than slicing each column."""

    batch: pa.RecordBatch
    numbers: range
    row_bytes: int

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> Rows:
        return Rows(self.batch, self.numbers[rows], self.row_bytes)


class ParquetEncoder(FileEncoder[Rows]):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str]) -> None:
        self._fields, self._to_arrow = fields, ToArrow(options)
        self._group_bytes = settings.BLOCK_SIZE.read(options)
        compression = settings.COMPRESSION.read(options)
        self._arguments = {
            "compression": {"uncompressed": "none", "lz4_raw": "lz4"}.get(compression, compression),
            "compression_level": settings.ZSTD_LEVEL.read(options) if compression == "zstd" else None,
            "data_page_size": settings.PAGE_SIZE.read(options),
            "data_page_version": "2.0" if "2" in settings.VERSION.read(options) else "1.0",
            "use_dictionary": settings.DICTIONARY.read(options)
            and [path for field in fields for path in _repetitive(field.type, field.name)],
            "dictionary_pagesize_limit": settings.DICTIONARY_SIZE.read(options),
            "use_deprecated_int96_timestamps": self._to_arrow.int96,
            "write_page_checksum": True,
            "store_schema": False,
        }

    def convert(self, batch: Batch) -> Rows:
        columns = zip(batch.columns, self._fields, strict=True)
        rows = pa.record_batch(
            {field.name: self._to_arrow.array(each, field.type, field.name) for each, field in columns}
        )
        return Rows(rows, range(batch.size), rows.get_total_buffer_size() // batch.size + 1)

    def begin(self, append: Append) -> OpenFile[Rows]:
        return _ParquetFile(append, self._arguments, self._group_bytes)


def _repetitive(declared: DataType, path: str) -> list[str]:
    """The stored columns that get a dictionary. Flink cannot read one of decimals or of INT64 timestamps."""
    if not declared.children:
        return [] if declared.kind in {Kind.DECIMAL, *t.TIMESTAMPS} else [path]
    names = ("key_value.key", "key_value.value") if declared.kind in t.MAPS else declared.names or ("list.element",)
    parts = zip(names, declared.children, strict=True)
    return [each for name, child in parts for each in _repetitive(child, f"{path}.{name}")]


class _Output(list[bytes]):
    """A file for pyarrow, which writes a page at a time."""

    closed = False
    write = list.append


class _ParquetFile(OpenFile[Rows]):
    def __init__(self, append: Append, arguments: Mapping[str, Any], group_bytes: int) -> None:
        self._append, self._arguments, self._group_bytes = append, arguments, group_bytes
        self._waiting: list[Rows] = []
        self._output = _Output()
        self._writer: pq.ParquetWriter | None = None
        self._waiting_bytes = self._footer_bytes = self._page_bytes = 0

    def fitting(self, rows: Rows, room: int) -> int:
        return min(room - self.held, self._group_bytes - self._waiting_bytes) // rows.row_bytes + 1

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)
        share = len(rows) / len(rows.batch)
        size = len(rows) * rows.row_bytes + int(_ARRAY_BYTES * (share * rows.batch.num_columns + 0.5))
        self._waiting_bytes += size
        self.held += size
        if self._waiting_bytes >= self._group_bytes:
            self.flush()

    def flush(self) -> None:
        self._write_group()
        self._pass_on()

    def finish(self) -> None:
        self._write_group()
        assert self._writer is not None
        self._writer.close()
        self._pass_on()

    def _write_group(self) -> None:
        if not self._waiting:
            return
        table = pa.Table.from_batches([rows.batch.slice(rows.numbers.start, len(rows)) for rows in self._waiting])
        self._writer = self._writer or pq.ParquetWriter(self._output, table.schema, **self._arguments)
        self._writer.write_table(table, row_group_size=len(table))
        # Until it is closed, the writer keeps the footer and the buffers of its last page.
        self._footer_bytes += 2 * _ARRAY_BYTES * table.num_columns
        self._page_bytes = max(self._page_bytes, min(self._waiting_bytes, 2 * self._arguments["data_page_size"]))
        self._waiting, self._waiting_bytes = [], 0
        self.held = _WRITER_BYTES + self._footer_bytes + self._page_bytes

    def _pass_on(self) -> None:
        if self._output:
            self._append(b"".join(self._output))
            self._output.clear()
