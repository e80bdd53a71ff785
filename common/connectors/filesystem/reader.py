"""Reading a file of text records, a block at a time."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.connectors import Reader, Subtask
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.errors import DataError
from tailrace.common.formats import PADDING, BadRecord, Block, Decoded

MAX_RECORD_BYTES = 64 << 20
_BLOCK_BYTES = 4 << 20
_MOST_BLOCKS = 8
_GLANCE_BYTES = 16 << 10


class FileReader(Reader):
    """Opens the file for each block, so that thousands of splits need no handles."""

    def __init__(
        self,
        files: FileTable,
        constant: Callable[[Path, int | str], pl.Series],
        paths: list[Path],
        position: Any,
        reads: Sequence[int | str],
        subtask: Subtask,
    ) -> None:
        self._constant = constant
        self._paths = paths
        self._file, self._offset, self._line = position
        self._reads = reads
        record_columns = files.record_columns
        self._decoded_reads = [read for read in reads if read in record_columns]
        wanted = [record_columns.index(read) for read in self._decoded_reads]
        self._decoder = files.codec.decoder(wanted, subtask.counters)
        self._constants: dict[int | str, pl.Series] = {}
        self._block_bytes = _BLOCK_BYTES

    def position(self) -> Any:
        return self._file, self._offset, self._line

    def read(self, small: bool) -> Batch | None:
        """A block has to fit in the cache. If little of it is wanted, several make up a batch."""
        blocks = [first := self._read_block(_GLANCE_BYTES if small else self._block_bytes)]
        fitting = 1 if small else min(BATCH_ROWS // max(first.size, 1), _BLOCK_BYTES // max(first.bytes_held(), 1))
        while len(blocks) < min(fitting, _MOST_BLOCKS) and self._offset:  # It is 0 once the file has ended.
            blocks.append(self._read_block(self._block_bytes))
        return Batch.concat(blocks)

    def _read_block(self, wanted_bytes: int) -> Batch:
        path = self._paths[self._file]
        try:
            (batch, size, lines), at_end = self._decode(path, wanted_bytes)
        except BadRecord as bad:
            raise DataError(f"{path}:{bad.line}: {bad.cause}" + (f"\n  {bad.fix}" if bad.fix else "")) from None
        columns: dict[int | str, pl.Series] = dict(zip(self._decoded_reads, batch.columns, strict=True))
        for read in self._reads:
            if read not in columns:
                if read not in self._constants:
                    self._constants[read] = self._constant(path, read)
                columns[read] = self._constants[read].new_from_index(0, batch.size)

        self._offset, self._line = self._offset + size, self._line + lines
        self._block_bytes = min(_BLOCK_BYTES, _GLANCE_BYTES + size * BATCH_ROWS // max(lines, 1))
        if at_end:
            self._file, self._offset, self._line, self._constants = self._file + 1, 0, 1, {}
            self.finished = self._file == len(self._paths)
        return batch.with_columns([columns[read] for read in self._reads])

    def _decode(self, path: Path, wanted_bytes: int) -> tuple[Decoded, bool]:
        """At least one record, unless the file ends first; and whether it has ended."""
        with open(path, "rb", buffering=0) as file:
            if self._offset == 0 and file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                self._offset = len(codecs.BOM_UTF8)
            left = os.fstat(file.fileno()).st_size - self._offset
            if left < 0:
                raise DataError(f"{path}: The file became shorter while it was being read.")
            while True:
                data = np.empty(min(wanted_bytes, left) + PADDING, np.uint8)
                size = os.preadv(file.fileno(), [data[:-PADDING].data], self._offset)
                decoded = self._decoder.decode(Block(data, size, size == left, self._line))
                if decoded.size or size == left:
                    return decoded, decoded.size == left
                if wanted_bytes > MAX_RECORD_BYTES:
                    raise BadRecord(
                        self._line,
                        f"The record is longer than {MAX_RECORD_BYTES >> 20} MB.",
                        "Look for a quote that is never closed.",
                    )
                wanted_bytes = min(4 * wanted_bytes, MAX_RECORD_BYTES + 1)
