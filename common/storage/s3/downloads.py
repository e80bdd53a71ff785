"""Reading an object as a file, with the pieces ahead of the reader already on their way."""

from __future__ import annotations

import io
import os
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

from tailrace.common.errors import DataError
from tailrace.common.storage._interface import Status
from tailrace.common.storage.s3.bucket import Bucket

_FIRST_BYTES = 256 << 10
"""The first piece is small, since a glance at a file needs no more."""
_PIECE_BYTES = 4 << 20
_PIECES_AHEAD = 3
_MOST_PIECES = 24

_pieces: dict[tuple[Bucket, str, str, int], Future[bytes]] = {}
"""For all files of the process, the least recently used first. They outlast a file, which is opened for each block."""
_lock = threading.Lock()


class Version(NamedTuple):
    tag: str
    status: Status

    @staticmethod
    def of(answer: Any, size: int) -> Version:
        return Version(answer["ETag"], Status(size, int(answer["LastModified"].timestamp()) * 10**9))


class ObjectFile(io.RawIOBase):
    def __init__(self, bucket: Bucket, key: str, version: Version, read_ahead: bool) -> None:
        self._bucket, self._key, self._tag, self._size = bucket, key, version.tag, version.status.size
        self._read_ahead = read_ahead or self._size <= _FIRST_BYTES
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0))

    def read(self, size: int = -1, /) -> bytes:
        return self.readall() if size < 0 else b"".join(self._take(size))

    def readinto(self, buffer: Any, /) -> int:
        target, filled = memoryview(buffer).cast("B"), 0
        for part in self._take(len(target)):
            target[filled : filled + len(part)] = part
            filled += len(part)
        return filled

    def _take(self, size: int) -> list[bytes | memoryview]:
        parts: list[bytes | memoryview] = []
        end = min(self._position + size, self._size)
        while self._position < end:
            parts.append(self._from_piece(end) if self._read_ahead else self._download(self._position, end))
            self._position += len(parts[-1])
        return parts

    def _from_piece(self, end: int) -> memoryview:
        index = (self._position - _FIRST_BYTES) // _PIECE_BYTES + 1
        with _lock:
            _pieces.pop(self._name_of(index - 2), None)  # The one just before may hold the start of a record.
            wanted, *_ = (self._piece(each) for each in range(index, index + 1 + _PIECES_AHEAD * bool(index)))
            while len(_pieces) > _MOST_PIECES:
                del _pieces[next(iter(_pieces))]
        if wanted.exception():
            with _lock:
                _pieces.clear()  # A later attempt at the job must ask again.
        return memoryview(wanted.result())[self._position - _start_of(index) : end - _start_of(index)]

    def _piece(self, index: int) -> Future[bytes]:
        start, end, name = _start_of(index), min(_start_of(index + 1), self._size), self._name_of(index)
        if start >= end:
            return Future()
        _pieces[name] = (
            _pieces.pop(name) if name in _pieces else self._bucket.threads.submit(self._download, start, end)
        )
        return _pieces[name]

    def _name_of(self, index: int) -> tuple[Bucket, str, str, int]:
        return self._bucket, self._key, self._tag, index

    def _download(self, start: int, end: int) -> bytes:
        answer = self._bucket.request("get_object", self._key, Range=f"bytes={start}-{end - 1}")
        if answer["ETag"].strip('"') != self._tag.strip('"') or len(answer["Body"]) != end - start:
            raise DataError(f"s3://{self._bucket.name}/{self._key} was replaced while it was being read.")
        return bytes(answer["Body"])


def _start_of(index: int) -> int:
    return max(_FIRST_BYTES + (index - 1) * _PIECE_BYTES, 0)
