"""Reading a Parquet file. A position is the number of a row group, and how many of its rows have been read."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Generator, Iterator, Mapping, Sequence
from io import RawIOBase
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.errors import DataError
from tailrace.common.formats.parquet import int96
from tailrace.common.formats.parquet.from_arrow import FromArrow
from tailrace.common.plan.node import Field

_BATCH_BYTES = 16 << 20
_GLANCE_ROWS = 256
_BUFFER_BYTES, _GLANCE_BUFFER_BYTES = 4 << 20, 64 << 10
"""For each column. A row group may be far larger than memory."""


def read_file(
    file: RawIOBase, fields: Sequence[Field], options: Mapping[str, str], position: Any, small: bool
) -> Generator[tuple[Batch, Any], None, None]:
    try:
        yield from _ParquetFile(file, fields, options, small).batches(*position or (0, 0))
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):  # The file itself may be sound.
            raise
        raise DataError(
            f"The file is not Parquet, or is damaged or cut short: {str(error).strip()}\n"
            "  If it does not belong to the table, move it, or set 'source.path.regex-pattern'."
        ) from None


class _ParquetFile:
    def __init__(self, file: RawIOBase, fields: Sequence[Field], options: Mapping[str, str], small: bool) -> None:
        metadata = pq.read_metadata(file)
        has_int96 = any(column.physical_type == "INT96" for column in metadata.schema)
        # The reader inside, since only it takes columns by number. By name, `a.b` would also mean a field of `a`.
        self._reader = pq.ParquetFile(
            file,
            metadata=int96.raw_metadata(file) if has_int96 else metadata,
            binary_type=pa.binary_view(),
            buffer_size=_GLANCE_BUFFER_BYTES if small else _BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        ).reader
        self._fields, self._small, self._from_arrow = fields, small, FromArrow(options, has_int96)
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._starts = [0, *itertools.accumulate(group.num_rows for group in self._groups)]
        stored = self._reader.schema_arrow.names
        self._names = [self._from_arrow.name_among(stored, field.name) for field in fields]
        self._leaves = [index for index, path in enumerate(self._reader.column_paths) if path[0] in self._names]

    def batches(self, group: int, skipped: int) -> Iterator[tuple[Batch, Any]]:
        if group > len(self._groups) or (done := self._starts[group] + skipped) > self._starts[-1]:
            raise DataError("The file became shorter while it was being read.")
        for stored in self._stored(group, skipped) if done < self._starts[-1] else ():
            columns = [
                self._from_arrow.column(pa.nulls(len(stored)) if name is None else stored[name], field)
                for name, field in zip(self._names, self._fields, strict=True)
            ]
            done += len(stored)
            group = bisect.bisect_right(self._starts, done) - 1
            yield Batch(columns, len(stored)), (group, done - self._starts[group])

    def _stored(self, group: int, skipped: int) -> Iterator[pa.RecordBatch]:
        rows, groups = self._batch_rows(group, skipped), range(group, len(self._groups))
        for batch in self._reader.iter_batches(rows, groups, self._leaves, use_threads=False):
            if len(batch) > skipped:
                yield batch.slice(skipped, len(batch) - skipped)
            skipped = max(skipped - len(batch), 0)

    def _batch_rows(self, first_group: int, skipped: int) -> int:
        if self._small and not skipped:
            return _GLANCE_ROWS
        row_bytes = max(
            sum(group.column(leaf).total_uncompressed_size for leaf in self._leaves) // group.num_rows
            for group in self._groups[first_group:]
            if group.num_rows
        )
        return int(min(BATCH_ROWS, _BATCH_BYTES // (row_bytes + 8 * len(self._leaves) + 1) + 1))
