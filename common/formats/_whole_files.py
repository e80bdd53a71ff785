"""What a format provides if its files are more than a run of records, as Parquet's are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from io import RawIOBase
from typing import Any, Generic, TypeAlias, TypeVar

from tailrace.common.batch import Batch

Rows = TypeVar("Rows")
"""Rows in a format's own form. They have a length, and can be sliced."""
Append: TypeAlias = Callable[[bytes | memoryview], None]


class OpenFile(ABC, Generic[Rows]):
    """A file that is being written. There may be thousands."""

    held = 0
    """Roughly, the bytes of memory that it holds. If all files together hold much, they are flushed."""

    def fitting(self, rows: Rows, room: int) -> int | None:
        """How many of the rows it takes to fill `room` bytes. None if that cannot be told: then it gets all."""
        return None

    @abstractmethod
    def add(self, rows: Rows) -> None: ...

    def flush(self) -> None:
        """Append the rows that are held."""

    def finish(self) -> None:
        """Append all that the file still lacks."""
        self.flush()


class FileEncoder(ABC, Generic[Rows]):
    @abstractmethod
    def convert(self, batch: Batch) -> Rows:
        """Once for a batch, whose slices may then go to many files. Raises DataError for a value that does not fit."""

    @abstractmethod
    def begin(self, append: Append) -> OpenFile[Rows]: ...


class FileCodec(ABC):
    """The filesystem connector uses these methods of a `Codec` that has them, in place of its decoder and encoder."""

    skips_much = False
    """It reads only parts of a file, so what follows a read is not worth fetching ahead."""

    @abstractmethod
    def read_file(
        self, file: RawIOBase, wanted: Sequence[int], position: Any, small: bool
    ) -> Generator[tuple[Batch, Any], None, None]:
        """Batches of the `wanted` fields, each with the position after it, as plain data. None is the start.

        With `small`, only the first batch is taken, and a few rows are enough. The connector adds the name of the file
        to a DataError.
        """

    @abstractmethod
    def file_encoder(self) -> FileEncoder[Any]: ...
