"""Writing a file of text records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.connectors.filesystem.packing import COMPRESSIONS, Packing
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.formats._utf8 import transcoder
from tailrace.common.formats._whole_files import Append, FileEncoder, OpenFile

_MEMBER_BYTES = 256 << 10


@dataclass(frozen=True)
class Lines:
    offsets: Ints
    data: Bytes

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> Lines:
        return Lines(self.offsets[rows.start : rows.stop + 1], self.data)


class LineEncoder(FileEncoder[Lines]):
    def __init__(self, files: FileTable) -> None:
        self._encoder = files.codec.encoder()
        self._packing = files.packing

    def convert(self, batch: Batch) -> Lines:
        return Lines(*arrays.text_bytes(self._encoder.encode(batch)))

    def begin(self, append: Append) -> OpenFile[Lines]:
        return _TextFile(append, self._encoder.header, self._packing)


class _TextFile(OpenFile[Lines]):
    """If compressed, it is a run of whole members, so that no compressor has to be kept for each open file."""

    def __init__(self, append: Append, header: str, packing: Packing) -> None:
        self._append = append
        self._compression = COMPRESSIONS.get(packing.compression)
        self._transcode = transcoder(packing.other_charset) if packing.other_charset else None
        self._waiting: list[bytes] = []
        if header:
            self._write(memoryview(header.encode()))

    def fitting(self, rows: Lines, room: int) -> int:
        """As in Flink, a file takes the record that fills it."""
        return int(np.searchsorted(rows.offsets, rows.offsets[0] + max(room, _MEMBER_BYTES * bool(self._compression))))

    def add(self, rows: Lines) -> None:
        self._write(rows.data[rows.offsets[0] : rows.offsets[-1]].data)

    def flush(self) -> None:
        if self._compression and self._waiting:
            self._append(self._compression.compress(b"".join(self._waiting)))
            self._waiting, self.held = [], 0

    def _write(self, text: memoryview) -> None:
        data = self._transcode(str(text, "utf-8")) if self._transcode else text
        if not self._compression:
            self._append(data)
            return
        self._waiting.append(bytes(data))
        self.held += len(data)
        if self.held >= _MEMBER_BYTES:
            self.flush()
