"""Avro's container files: a header with the schema, then blocks of records, each followed by the file's marker."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.errors import DataError
from tailrace.common.formats import PADDING
from tailrace.common.formats._whole_files import Append, FileEncoder, OpenFile
from tailrace.common.formats.avro.compression import CODECS, FAULTS, LARGEST_BLOCK
from tailrace.common.formats.avro.decoder import RecordDecoder
from tailrace.common.formats.avro.encoder import RecordEncoder, Records
from tailrace.common.formats.avro.schema import parse
from tailrace.common.plan.node import Field

_MAGIC = b"Obj\x01"
_MARKER_BYTES = 16
_BLOCK_BYTES = 256 << 10
_BATCH_BYTES = 4 << 20


def read_file(
    file: io.RawIOBase, wanted: Sequence[Field], position: int | None, small: bool
) -> Generator[tuple[Batch, int], None, None]:
    """A position is the byte at which a block starts."""
    buffered = io.BufferedReader(file, 1 << 20)
    try:
        if buffered.peek(1):
            yield from _Container(buffered).batches(wanted, position, small)
    finally:
        buffered.detach()


class _Container:
    def __init__(self, file: io.BufferedReader[io.RawIOBase]) -> None:
        self._file = file
        if file.read(len(_MAGIC)) != _MAGIC:
            raise DataError("It is not an Avro container file.")
        header: dict[bytes, bytes] = {}
        while entries := self._number():
            if entries < 0:
                self._number()
            for _ in range(abs(entries)):
                key = self._bytes(self._number())
                header[key] = self._bytes(self._number())
        self._marker = self._bytes(_MARKER_BYTES)
        if (codec := header.get(b"avro.codec", b"null").decode(errors="replace")) not in CODECS:
            raise DataError(f"It is compressed with {codec!r}, which is none of {', '.join(CODECS)}.")
        self._expand = CODECS[codec].expand
        try:
            self._schema = json.loads(header.get(b"avro.schema", b""))
        except (ValueError, RecursionError):
            raise DataError("Its header holds no Avro schema.") from None

    def batches(
        self, wanted: Sequence[Field], position: int | None, small: bool
    ) -> Generator[tuple[Batch, int], None, None]:
        decoder = RecordDecoder(self._schema, wanted)
        if position is not None:
            self._file.seek(position - _MARKER_BYTES)
            if self._file.read(_MARKER_BYTES) != self._marker:
                raise DataError("It has changed since the checkpoint was taken.")
        while self._file.peek(1):
            blocks, counts, size, rows = [], [], 0, 0
            while size < _BATCH_BYTES and rows < (1 if small else BATCH_ROWS // 2) and self._file.peek(1):
                count, block = self._block()
                blocks.append(block)
                counts.append(count)
                size, rows = size + len(block), rows + count
            offsets = arrays.offsets_of(np.array(list(map(len, blocks))))
            data = np.frombuffer(b"".join([*blocks, bytes(PADDING)]), np.uint8)
            yield decoder.decode(data, offsets.repeat(2)[1:-1], np.array(counts)), self._file.tell()

    def _block(self) -> tuple[int, bytes]:
        start, count = self._file.tell(), self._number()
        packed = self._bytes(self._number())
        try:
            if self._bytes(_MARKER_BYTES) != self._marker:
                raise ValueError("the file's marker does not follow it")
            if len(block := self._expand(packed)) > LARGEST_BLOCK:
                raise ValueError(f"it is larger than {LARGEST_BLOCK >> 20} MB")
            if not 0 <= count <= max(len(block), BATCH_ROWS):
                raise ValueError(f"it cannot hold {count:,} records")
        except FAULTS as error:
            raise DataError(f"The block at byte {start:,} cannot be read: {error}.") from None
        return count, block

    def _number(self) -> int:
        word = 0
        for shift in range(0, 70, 7):
            word |= ((byte := self._bytes(1)[0]) & 0x7F) << shift
            if byte < 0x80:
                break
        return word >> 1 ^ -(word & 1)

    def _bytes(self, size: int) -> bytes:
        if not 0 <= size <= LARGEST_BLOCK:
            raise DataError(
                f"It is damaged at byte {self._file.tell():,}, or has a block of more than {LARGEST_BLOCK >> 20} MB."
            )
        if len(content := self._file.read(size)) < size:
            raise DataError(f"It is cut short at byte {self._file.tell():,}.")
        return content


class ContainerEncoder(FileEncoder[Records]):
    def __init__(self, schema: Any, fields: Sequence[Field], codec: str) -> None:
        for name in (name for node in parse(schema).walk() for name in node.names):
            if not re.fullmatch(r"[^\W\d]\w*", name):
                raise DataError(f"An Avro file cannot have a field `{name}`.\n  Use only letters, digits and _.")
        self._encoder, self._codec = RecordEncoder(schema, fields), codec
        entries = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec.encode()]
        self._header = _MAGIC + _number(2) + b"".join(_number(len(each)) + each for each in entries) + _number(0)

    def convert(self, batch: Batch) -> Records:
        return self._encoder.records(batch)

    def begin(self, append: Append) -> OpenFile[Records]:
        return _OpenContainer(append, self._header, self._codec)


class _OpenContainer(OpenFile[Records]):
    def __init__(self, append: Append, header: bytes, codec: str) -> None:
        self._append, self._compress, self._marker = append, CODECS[codec].compress, os.urandom(_MARKER_BYTES)
        self._parts: list[bytes] = []
        self._count = 0
        append(header + self._marker)

    def add(self, rows: Records) -> None:
        while len(rows):
            count = min(int(rows.offsets.searchsorted(rows.offsets[0] + _BLOCK_BYTES - self.held)), len(rows))
            self._parts.append(rows.data[rows.offsets[0] : rows.offsets[count]].tobytes())
            self.held, self._count, rows = self.held + len(self._parts[-1]), self._count + count, rows[count:]
            if self.held >= _BLOCK_BYTES:
                self.flush()

    def flush(self) -> None:
        if self._count:
            packed = self._compress(b"".join(self._parts))
            self._append(_number(self._count) + _number(len(packed)) + packed + self._marker)
            self._parts, self._count, self.held = [], 0, 0


def _number(count: int) -> bytes:
    word, spelling = count << 1, bytearray()
    while word >= 0x80:
        spelling.append(word & 0x7F | 0x80)
        word >>= 7
    return bytes([*spelling, word])
