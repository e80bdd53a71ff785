"""Reading files whose format finds its own way through them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

import polars as pl

from tailrace.common.batch import Batch
from tailrace.common.connectors import Reader
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.errors import DataError
from tailrace.common.formats._whole_files import FileCodec
from tailrace.common.storage import Location

_Batches: TypeAlias = Generator[tuple[Batch, Any], None, None]
_MOST_OPEN_FILES = 16


class OpenFiles:
    """The files that a source keeps open between reads. Any other is opened again at its position."""

    def __init__(self) -> None:
        self._files: dict[Reader, _Batches] = {}
        self._lock = threading.Lock()

    def take(self, reader: Reader) -> _Batches | None:
        with self._lock:
            return self._files.pop(reader, None)

    def keep(self, reader: Reader, batches: _Batches) -> None:
        with self._lock:
            self._files[reader] = batches
            if len(self._files) > _MOST_OPEN_FILES:
                self._files.pop(next(iter(self._files))).close()


class WholeFileReader(Reader):
    def __init__(
        self,
        files: FileTable,
        constant: Callable[[Location, int | str], pl.Series],
        path: Location,
        position: Any,
        reads: Sequence[int | str],
        open_files: OpenFiles,
    ) -> None:
        self._files, self._constant, self._path = files, constant, path
        self._position, self._reads, self._open_files = position, reads, open_files
        self._constants: dict[int | str, pl.Series] = {}
        self._share = 0.0

    def position(self) -> Any:
        return self._position

    def share_read(self) -> float:
        return self._share

    def read(self, small: bool) -> Batch | None:
        record_columns = self._files.record_columns
        decoded = [read for read in self._reads if read in record_columns]
        batches = self._open_files.take(self) or self._batches([record_columns.index(read) for read in decoded], small)
        try:
            batch, self._position = next(batches)
        except StopIteration:
            self.finished = True
            return None
        except DataError as error:
            raise DataError(f"{self._path}: {error}") from None
        if small:
            batches.close()
        else:
            self._open_files.keep(self, batches)
        columns: dict[int | str, pl.Series] = dict(zip(decoded, batch.columns, strict=True))
        for read in set(self._reads) - columns.keys():
            if read not in self._constants:
                self._constants[read] = self._constant(self._path, read)
            columns[read] = self._constants[read].new_from_index(0, batch.size)
        return batch.with_columns([columns[read] for read in self._reads])

    def close(self) -> None:
        if batches := self._open_files.take(self):
            batches.close()

    def _batches(self, wanted: Sequence[int], small: bool) -> _Batches:
        codec = self._files.codec
        assert isinstance(codec, FileCodec)
        with self._path.open(read_ahead=not codec.skips_much) as file:
            size = self._path.status().size
            for batch_and_position in codec.read_file(file, wanted, self._position, small):
                self._share = 0.0 if small else file.tell() / size
                yield batch_and_position
