"""Lines from a TCP server, such as `nc -lk 9999`: the part that tables and streams share."""

from __future__ import annotations

import contextlib
import queue
import socket
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.connectors._interface import Reader, Source, Subtask
from tailrace.common.errors import DataError

Cut: TypeAlias = Callable[[bytes], tuple[Batch, bytes]]
"""Gives the lines that have their delimiter, and the bytes after those."""

_CONNECT_TIMEOUT_S = 10.0
_RETRY_AFTER_S = 0.5
_LONGEST_LINE = 64 << 20
_RECEIVE_BYTES = 1 << 20
_WAITING_PIECES = 16


class LineSource(Source):
    """When the connection ends or is refused it tries again, `retries` times, or for ever if that is negative."""

    bounded = replayable = False

    def __init__(self, host: str, port: int, delimiter: bytes, retries: int) -> None:
        self.host, self.port, self.delimiter, self.retries = host, port, delimiter, retries

    @abstractmethod
    def cutter(self, reads: Sequence[int | str], subtask: Subtask) -> Cut: ...

    def splits(self, parallelism: int) -> list[Any]:
        return [0]

    def name_of(self, split: Any) -> str:
        return f"the socket {self.host}:{self.port}"

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        return _Lines(self, self.cutter(reads, subtask), subtask.wake)


class _Lines(Reader):
    """A thread receives, and wakes the worker."""

    ready_at_ms = END_OF_TIME

    def __init__(self, source: LineSource, cut: Cut, wake: Callable[[], None]) -> None:
        self._source, self._cut, self._wake = source, cut, wake
        self._pieces: queue.Queue[bytes | DataError | None] = queue.Queue(_WAITING_PIECES)
        """Empty bytes follow each connection, and None the last."""
        self._unfinished = bytearray()
        self._connection: socket.socket | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="socket", daemon=True).start()

    def read(self, small: bool) -> Batch | None:
        self.ready_at_ms = END_OF_TIME  # Before looking, so that nothing that comes meanwhile is overlooked.
        delimiter, known, piece = self._source.delimiter, len(self._unfinished), None
        for _ in range(self._pieces.qsize()):
            if isinstance(piece := self._pieces.get(), DataError):
                raise piece
            self._unfinished += piece or b""
            self.finished = piece is None
            if not piece or len(self._unfinished) - known >= 4 * _RECEIVE_BYTES:
                self.ready_at_ms = 0
                break
        ended, batch = piece == b"", None
        if self._unfinished.find(delimiter, max(known - len(delimiter), 0)) >= 0:
            batch, rest = self._cut(bytes(self._unfinished))
            self._unfinished = bytearray(rest)
        if len(self._unfinished) > _LONGEST_LINE:
            raise DataError(
                f"{_LONGEST_LINE >> 20} MB have come without the delimiter {delimiter.decode('latin-1')!r}."
            )
        if ended and self._unfinished:
            last, _ = self._cut(bytes(self._unfinished) + delimiter)
            batch, self._unfinished = last.concat([batch, last]) if batch else last, bytearray()
        return batch

    def position(self) -> None:
        return None

    def close(self) -> None:
        self._closed.set()
        if self._connection:
            with contextlib.suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)
        while not self._pieces.empty():
            self._pieces.get()

    def _run(self) -> None:
        host, port, retries = self._source.host, self._source.port, self._source.retries
        while True:
            try:
                with socket.create_connection((host, port), _CONNECT_TIMEOUT_S) as self._connection:
                    self._connection.settimeout(None)
                    while not self._closed.is_set() and (piece := self._connection.recv(_RECEIVE_BYTES)):
                        self._hand_over(piece)
            except (OSError, UnicodeError) as error:
                if not retries:
                    fix = f"Start the server first, as with: nc -lk {port}"
                    self._hand_over(DataError(f"Cannot read from {host}:{port}: {error}.\n  {fix}"))
            self._hand_over(b"")
            if not retries or self._closed.wait(_RETRY_AFTER_S):
                break
            retries -= 1
        self._hand_over(None)

    def _hand_over(self, piece: bytes | DataError | None) -> None:
        self._pieces.put(piece)
        self.ready_at_ms = 0
        self._wake()
