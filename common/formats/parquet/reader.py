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
from tailrace.common.formats.parquet import settings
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
        self._file, self._fields, self._small = file, fields, small
        self._metadata = pq.read_metadata(file)
        self._groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        self._starts = [0, *itertools.accumulate(group.num_rows for group in self._groups)]
        reader = self._reader("us")
        int96 = any(column.physical_type == "INT96" for column in self._metadata.schema)
        self._from_arrow = FromArrow(
            settings.zone_of_timestamps(options, int96), settings.FAIL_ON_MISSING.read(options)
        )
        self._names = [self._from_arrow.name_among(reader.schema_arrow.names, field.name) for field in fields]
        self._leaves = [index for index, path in enumerate(reader.column_paths) if path[0] in self._names]
        # INT96 has more digits than any one of Arrow's units, so those past the microsecond take a second reading.
        twice = int96 and any(self._from_arrow.has_nanoseconds(field.type) for field in fields)
        self._readers = [reader, self._reader("ns")] if twice else [reader]

    def batches(self, group: int, skipped: int) -> Iterator[tuple[Batch, Any]]:
        if group > len(self._groups) or (done := self._starts[group] + skipped) > self._starts[-1]:
            raise DataError("The file became shorter while it was being read.")
        for size, readings in self._readings(group, skipped) if done < self._starts[-1] else ():
            columns = [
                self._from_arrow.column([each[name] for each in readings] if name else [pa.nulls(size)], field)
                for name, field in zip(self._names, self._fields, strict=True)
            ]
            done += size
            group = bisect.bisect_right(self._starts, done) - 1
            yield Batch(columns, size), (group, done - self._starts[group])

    def _readings(self, group: int, skipped: int) -> Iterator[tuple[int, list[pa.RecordBatch]]]:
        rows, left = self._batch_rows(group, skipped), self._starts[-1] - self._starts[group] - skipped
        if not self._leaves:
            yield from ((min(rows, left - start), []) for start in range(0, left, rows))
            return
        groups = range(group, len(self._groups))
        readings = (reader.iter_batches(rows, groups, self._leaves, use_threads=False) for reader in self._readers)
        for batches in zip(*readings, strict=True):
            if (size := len(batches[0]) - skipped) > 0:
                yield size, [batch.slice(skipped) for batch in batches]
            skipped = max(-size, 0)

    def _batch_rows(self, first_group: int, skipped: int) -> int:
        if self._small and not skipped:
            return _GLANCE_ROWS
        row_bytes = max(
            sum(group.column(leaf).total_uncompressed_size for leaf in self._leaves) // group.num_rows
            for group in self._groups[first_group:]
            if group.num_rows
        )
        return int(min(BATCH_ROWS, _BATCH_BYTES // (row_bytes + 8 * len(self._leaves) + 1) + 1))

    def _reader(self, int96_unit: str) -> Any:
        """The reader inside, since only it takes columns by number. By name, `a.b` would also mean a field of `a`."""
        return pq.ParquetFile(
            self._file,
            metadata=self._metadata,
            binary_type=pa.binary_view(),
            buffer_size=_GLANCE_BUFFER_BYTES if self._small else _BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        ).reader
