"""The text of a file, as UTF-8. An offset counts bytes of that text, however the file is compressed or encoded."""

from __future__ import annotations

import codecs
import io
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from tailrace.common.connectors.filesystem import packing
from tailrace.common.errors import DataError
from tailrace.common.formats import PADDING, BadRecord, Block, Head
from tailrace.common.storage import Location

_HEAD_BYTES = (8 << 10, 128 << 10, 2 << 20)
_CHUNK_BYTES = 256 << 10
_MOST_PARKED_BYTES = 256 << 20

# What a charset cannot read becomes a byte that UTF-8 lacks, so that the format's own check names its line.
codecs.register_error("tailrace-mark", lambda error: ("\udcff", error.end))


class Content:
    """Holds no handle between reads, so that a subtask can have thousands."""

    def __init__(self, path: Location, packed: packing.Packing) -> None:
        self._file = _Reopening(path)
        compression, self._charset = packed.compression, packed.other_charset
        self._compression = packing.compression_of(self._file.read(10)) if compression == "auto" else compression
        self._stream: _Stream | None = None
        self._size = path.status().size
        self._path = path
        self.share_read = 0.0

    def heads(self) -> Iterator[tuple[int, Head]]:
        """Ever longer ones, each after the size of the byte order mark."""
        for size in _HEAD_BYTES:
            block = self.block(0, size, 1)
            text = block.data[: block.size].tobytes().removeprefix(codecs.BOM_UTF8)
            yield block.size - len(text), Head(text, block.last, block.last or size == _HEAD_BYTES[-1])

    def block(self, offset: int, size: int, line: int) -> Block:
        """`size` bytes, unless the text ends first. `offset` never goes back."""
        if self._compression == "none" and not self._charset:
            text_size, size = self._size, max(min(size, self._size - offset), 0)
            data, self._file.offset = np.empty(size + PADDING, np.uint8), offset
            shortened = self._file.readinto(data[:size].data) < size
        else:
            stream = self._stream = self._stream or _PARKED.take(self) or self._new_stream()
            text_size = stream.hold(offset, size + 1, line)
            size, shortened = min(size, len(stream.held)), False
            data = np.empty(size + PADDING, np.uint8)
            data[:size] = np.frombuffer(stream.held, np.uint8, size)
        if shortened or text_size < offset:
            raise DataError(f"{self._path}: The file became shorter while it was being read.")
        self.share_read = min(self._file.offset / max(self._size, 1), 1)
        return Block(data, size, offset + size == text_size, line)

    def pause(self, offset: int) -> None:
        """No text before `offset` is needed again, and other files may be read next."""
        if stream := self._stream:
            stream.hold(offset, 0, 0)
            self._stream = None
            _PARKED.put(self, stream)

    def close(self) -> None:
        self._stream = None
        _PARKED.take(self)

    def _new_stream(self) -> _Stream:
        self._file.offset = 0
        compression = packing.COMPRESSIONS.get(self._compression)
        chunks = _chunks(self._file, self._compression)
        chunks = _as_utf8(chunks, self._charset) if self._charset else chunks
        return _Stream(chunks, 2 * _CHUNK_BYTES + (compression.reader_bytes if compression else 0))


class _Reopening(io.RawIOBase):
    """A file that is open only during a read."""

    def __init__(self, path: Location) -> None:
        self._path = path
        self.offset = 0
        self.failed = False
        """Tells its errors from those of a decompressor, which are of the same class."""

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """A decompressor that is dropped must not close it for the next."""

    def readinto(self, buffer: Any) -> int:
        self.failed = True
        with self._path.open() as file:
            file.seek(self.offset)
            size = file.readinto(buffer) or 0
        self.offset, self.failed = self.offset + size, False
        return size


def _chunks(source: _Reopening, compression: str) -> Iterator[bytes]:
    try:
        file = source if compression == "none" else packing.COMPRESSIONS[compression].reader(source)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
    except packing.DAMAGE as error:
        if source.failed:
            raise
        fix = f"Copy it again; or check '{packing.COMPRESSION.name}'."
        raise BadRecord(0, f"The file is cut short or damaged, or is not {compression}: {error}.", fix) from None


def _as_utf8(chunks: Iterator[bytes], charset: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(charset)("tailrace-mark")
    try:
        for number, chunk in enumerate(chunks):
            if not number and chunk.startswith(codecs.BOM_UTF8):
                raise UnicodeError("it starts with the byte order mark of UTF-8")
            yield decoder.decode(chunk).encode(errors="surrogateescape")
        yield decoder.decode(b"", final=True).encode(errors="surrogateescape")
    except UnicodeError as error:
        fix = f"Correct '{packing.CHARSET.name}'. Without a byte order mark, UTF-16 is 'UTF-16LE' or 'UTF-16BE'."
        raise BadRecord(0, f"The file is not {charset}: {error}.", fix) from None


class _Stream:
    """Text that can only be had from its start."""

    def __init__(self, chunks: Iterator[bytes], overhead_bytes: int) -> None:
        self._chunks = chunks
        self._start = 0
        self.held = bytearray()
        self.overhead_bytes = overhead_bytes

    def hold(self, offset: int, size: int, line: int) -> int:
        """Let `held` start at `offset`, with `size` bytes or more if there are as many. Tells where it ends."""
        while True:
            passed = min(offset - self._start, len(self.held))
            del self.held[:passed]
            self._start += passed
            try:
                if len(self.held) >= size or (chunk := next(self._chunks, None)) is None:
                    return self._start + len(self.held)
            except BadRecord as bad:
                bad.line = line + self.held.count(b"\n")
                raise
            self.held += chunk


class _Parked:
    """The streams that nobody is reading, within a limit. One that was dropped has to be read from its start again."""

    def __init__(self) -> None:
        self._streams: dict[Content, _Stream] = {}
        self._bytes = 0
        self._lock = threading.RLock()

    def put(self, owner: Content, stream: _Stream) -> None:
        with self._lock:
            self._streams[owner] = stream
            self._bytes += stream.overhead_bytes + len(stream.held)
            while self._bytes > _MOST_PARKED_BYTES:
                self.take(next(iter(self._streams)))

    def take(self, owner: Content) -> _Stream | None:
        with self._lock:
            if stream := self._streams.pop(owner, None):
                self._bytes -= stream.overhead_bytes + len(stream.held)
            return stream


_PARKED = _Parked()
