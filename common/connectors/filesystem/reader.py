"""Reading files of text records, a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.connectors import Reader, Subtask
from tailrace.common.connectors.filesystem import packing
from tailrace.common.connectors.filesystem.content import Content
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.errors import DataError
from tailrace.common.formats import BadRecord, Decoded
from tailrace.common.formats._utf8 import NotUtf8
from tailrace.common.storage import Location

MAX_RECORD_BYTES = 64 << 20
_BLOCK_BYTES = 4 << 20
_MOST_BLOCKS = 8
_GLANCE_BYTES = 16 << 10


class FileReader(Reader):
    """A position is the number of a file, an offset and a line in its text, and the decoder's state if it has one."""

    def __init__(
        self,
        files: FileTable,
        constant: Callable[[Location, int | str], pl.Series],
        paths: list[Location],
        position: Any,
        reads: Sequence[int | str],
        subtask: Subtask,
    ) -> None:
        self._files = files
        self._constant = constant
        self._paths = paths
        self._file, self._offset, self._line, *state = position
        self._reads = reads
        self._remark = subtask.remark
        record_columns = files.record_columns
        self._decoded_reads = [read for read in reads if read in record_columns]
        wanted = [record_columns.index(read) for read in self._decoded_reads]
        self._decoder = files.codec.decoder(wanted, subtask.counters)
        self._decoder.state = state[0] if state else None
        self._content: Content | None = None
        self._constants: dict[int | str, pl.Series] = {}
        self._block_bytes = _BLOCK_BYTES

    def position(self) -> Any:
        place = self._file, self._offset, self._line
        return place if self._decoder.state is None else (*place, self._decoder.state)

    def share_read(self) -> float:
        content = self._content
        return float(self._file + (content.share_read if content else 0)) / len(self._paths)

    def read(self, small: bool) -> Batch | None:
        """A block has to fit in the cache. If little of it is wanted, several make up a batch."""
        blocks = [first := self._read_block(_GLANCE_BYTES if small else self._block_bytes)]
        fitting = 1 if small else min(BATCH_ROWS // max(first.size, 1), _BLOCK_BYTES // max(first.bytes_held(), 1))
        while len(blocks) < min(fitting, _MOST_BLOCKS) and self._content:
            blocks.append(self._read_block(self._block_bytes))
        if self._content and self._offset <= 2 * _GLANCE_BYTES and small:  # So little is cheap to unpack again.
            self._content.close()
        elif self._content:
            self._content.pause(self._offset)
        return Batch.concat(blocks)

    def close(self) -> None:
        if self._content:
            self._content.close()
        self._content = None

    def _read_block(self, wanted_bytes: int) -> Batch:
        path = self._paths[self._file]
        try:
            (batch, size, lines), at_end = self._decode(path, wanted_bytes)
        except BadRecord as bad:
            raise DataError(self._explain(path, bad)) from None
        finally:
            while self._decoder.remarks:
                self._remark(f"Table `{self._files.name}`: {self._decoder.remarks.pop(0)}")
        columns: dict[int | str, pl.Series] = dict(zip(self._decoded_reads, batch.columns, strict=True))
        for read in self._reads:
            if read not in columns:
                if read not in self._constants:
                    self._constants[read] = self._constant(path, read)
                columns[read] = self._constants[read].new_from_index(0, batch.size)

        self._offset, self._line = self._offset + size, self._line + lines
        self._block_bytes = min(_BLOCK_BYTES, _GLANCE_BYTES + size * BATCH_ROWS // max(batch.size or lines, 1))
        if at_end:
            self.close()
            self._file, self._offset, self._line, self._constants = self._file + 1, 0, 1, {}
            self.finished = self._file == len(self._paths)
        return batch.with_columns([columns[read] for read in self._reads])

    def _decode(self, path: Location, wanted_bytes: int) -> tuple[Decoded, bool]:
        """Some of the text, unless the file ends first; and whether it has ended."""
        if not self._content:
            self._content = Content(path, self._files.packing)
        if self._offset == 0:
            self._begin(self._content)
        while True:
            block = self._content.block(self._offset, wanted_bytes, self._line)
            decoded = self._decoder.decode(block)
            if decoded.size or block.last:
                return decoded, block.last and decoded.size == block.size
            if wanted_bytes > MAX_RECORD_BYTES:
                cause = f"The record is longer than {MAX_RECORD_BYTES >> 20} MB."
                raise BadRecord(self._line, cause, "Look for a quote that is never closed.")
            wanted_bytes = min(4 * wanted_bytes, MAX_RECORD_BYTES + 1)

    def _begin(self, content: Content) -> None:
        for mark_size, head in content.heads():
            if self._files.codec.reads_text and not self._files.packing.charset:
                packing.require_text(head.text)
            if skipped := self._decoder.begin(head):
                self._offset, self._line = mark_size + skipped[0], 1 + skipped[1]
                return

    def _explain(self, path: Location, bad: BadRecord) -> str:
        cause, fix = bad.cause, bad.fix
        if isinstance(bad, NotUtf8):
            charset, fix = self._files.packing.charset, packing.CHARSET_FIX
            cause = f"The line has bytes that are not {charset}." if charset else cause
        return f"{path}:{bad.line}: {cause}" + (f"\n  {fix}" if fix else "")
