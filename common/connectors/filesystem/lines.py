"""Writing a file of text records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.formats._whole_files import Append, FileEncoder, OpenFile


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

    def convert(self, batch: Batch) -> Lines:
        return Lines(*arrays.text_bytes(self._encoder.encode(batch)))

    def begin(self, append: Append) -> OpenFile[Lines]:
        return _TextFile(append)


class _TextFile(OpenFile[Lines]):
    def __init__(self, append: Append) -> None:
        self._append = append

    def fitting(self, rows: Lines, room: int) -> int:
        """As in Flink, a file takes the record that fills it."""
        return int(np.searchsorted(rows.offsets, rows.offsets[0] + room))

    def add(self, rows: Lines) -> None:
        self._append(rows.data[rows.offsets[0] : rows.offsets[-1]].data)
