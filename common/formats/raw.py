"""Each line, or each message, is the value of the table's only column."""

from __future__ import annotations

import codecs
import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.formats import (
    BadRecord,
    Block,
    Codec,
    Decoded,
    Decoder,
    Encoder,
    Format,
    Head,
    MessageCodec,
    MessageDecoder,
)
from tailrace.common.formats._utf8 import charset_name, require_utf8, transcoder
from tailrace.common.options import Option, one_of
from tailrace.common.plan.node import Field

_CHARSET = Option("charset", charset_name, "UTF-8", "The encoding of the text.")
_LINE_END = Option(
    "line-end",
    one_of("auto", "LF", "CR"),
    "auto",
    "What ends a line. LF takes CR LF too, and 'auto' is CR for text that starts without any LF.",
)
_ENDIANNESS = Option("endianness", one_of("big-endian", "little-endian"), "big-endian", "Of a number in a message.")
_FIXED_WIDTH = {Kind.BOOLEAN: "i1", Kind.TINYINT: "i1", Kind.SMALLINT: "i2", Kind.INT: "i4", Kind.BIGINT: "i8"}
_FIXED_WIDTH |= {Kind.FLOAT: "f4", Kind.DOUBLE: "f8"}
_LF, _CR = b"\n\r"


class Raw(Codec, MessageCodec, Encoder):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        if len(fields) != 1 or fields[0].type.kind not in t.TEXTS | t.BINARIES | _FIXED_WIDTH.keys():
            cause = "The format 'raw' takes exactly one physical column: a STRING or BYTES, or in messages a number."
            raise SqlError(cause, "Compute the others from it.")
        self._type = fields[0].type
        self._byte_order = ">" if _ENDIANNESS.read(options) == "big-endian" else "<"
        self.reads_text = fields[0].type.kind in t.TEXTS
        self.charset = _CHARSET.read(options) if self.reads_text and _CHARSET.name in options else ""
        self._line_end = _LINE_END.read(options)

    def check_for_files(self) -> None:
        if self._type.kind in _FIXED_WIDTH:
            raise SqlError("In files, the format 'raw' takes a STRING or BYTES.", "Compute the number from it.")

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        return _Lines(self.reads_text, bool(wanted), self._line_end)

    def encoder(self) -> Encoder:
        return self

    def message_decoder(self, wanted: Sequence[int], counters: Counter[str]) -> MessageDecoder:
        return self._messages(bool(wanted))

    def message_encoder(self) -> Encoder:
        return self._messages(True)

    def _messages(self, wanted: bool) -> _Messages | _Numbers:
        if self._type.kind in _FIXED_WIDTH:
            return _Numbers(self._type, wanted, self._byte_order)
        return _Messages(self.reads_text, wanted, self.charset or _CHARSET.default)

    def encode(self, batch: Batch) -> pl.Series:
        return batch.columns[0].cast(pl.Binary).fill_null(b"") + pl.Series([b"\r" if self._line_end == "CR" else b"\n"])


class _Messages(MessageDecoder, Encoder):
    """A NULL message is a row with a NULL."""

    def __init__(self, is_text: bool, wanted: bool, charset: str) -> None:
        self._is_text = is_text
        self._wanted = wanted
        self._charset = charset
        self._is_utf8 = codecs.lookup(charset).name == "utf-8"

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        values = [self._texts(messages) if self._is_text else messages] if self._wanted else []
        return Batch(values, len(messages)), np.arange(len(messages))

    def encode(self, batch: Batch) -> pl.Series:
        values = batch.columns[0]
        if self._is_utf8:
            return values
        return pl.Series(
            [None if text is None else transcoder(self._charset)(text) for text in values], dtype=pl.Binary
        )

    def _texts(self, messages: pl.Series) -> pl.Series:
        if self._is_utf8:
            with contextlib.suppress(pl.exceptions.ComputeError):
                return messages.cast(pl.String)
        texts: list[str | None] = []
        try:
            for message in messages:
                texts.append(None if message is None else message.decode(self._charset))
        except UnicodeError:
            fix = f"Set 'raw.{_CHARSET.name}', or declare the column as BYTES."
            raise BadRecord(len(texts), f"The message is not {self._charset} text.", fix) from None
        return pl.Series(texts, dtype=pl.String)


class _Numbers(MessageDecoder, Encoder):
    def __init__(self, sql_type: DataType, wanted: bool, byte_order: str) -> None:
        self._type = sql_type
        self._wanted = wanted
        self._stored = np.dtype(byte_order + _FIXED_WIDTH[sql_type.kind])

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        width = self._stored.itemsize
        offsets, data = arrays.text_bytes(messages.fill_null(bytes(width)))
        if len(odd := np.flatnonzero(np.diff(offsets) != width)):
            cause = f"The message has {len(messages[int(odd[0])])} bytes, but a raw {self._type.bare()} has {width}."
            raise BadRecord(int(odd[0]), cause, "If the number is written as text, declare it as STRING.")
        numbers = data[offsets[0] : offsets[-1]].view(self._stored).astype(self._stored.newbyteorder("="))
        column = arrays.from_numbers(numbers, physical.dtype(self._type), arrays.validity(messages))
        return Batch([column] * self._wanted, len(messages)), np.arange(len(messages))

    def encode(self, batch: Batch) -> pl.Series:
        column = batch.columns[0]
        numbers = (arrays.floats if self._type.kind in t.FLOATS else arrays.integers)(column).astype(self._stored)
        return arrays.from_buffers(
            pa.binary(self._stored.itemsize), batch.size, arrays.validity(column), numbers.view(np.uint8)
        )


class _Lines(Decoder):
    """Its state is CR if that ends the lines."""

    def __init__(self, is_text: bool, wanted: bool, line_end: str) -> None:
        super().__init__()
        self._is_text = is_text
        self._wanted = wanted
        self._line_end = line_end

    def begin(self, head: Head) -> tuple[int, int] | None:
        if not head.longest and _LF not in head.text:
            return None
        self.state = _CR if self._line_end == "CR" else None
        if (
            self._line_end == "auto"
            and self._is_text
            and _LF not in head.text
            and _CR in head.text[: len(head.text) - (not head.whole)]
        ):
            self.state = _CR
            self.remark(f"A file has no LF, so its lines end at CR ('raw.{_LINE_END.name}').")
        return 0, 0

    def decode(self, block: Block) -> Decoded:
        from tailrace.common.formats._fields import line_spans, texts

        spans, used = line_spans(block.data, block.size, block.last, self.state or _LF, min(BATCH_ROWS, block.size))
        if self._is_text:
            require_utf8(block, used)
        count, lines = len(spans) // 2, [texts(block.data, spans, None)] if self._wanted else []
        return Decoded(Batch(lines if self._is_text else [each.cast(pl.Binary) for each in lines], count), used, count)


FORMAT = Format(
    "Each line, or each message, is the value of the table's only column.",
    [
        _CHARSET,
        _LINE_END,
        _ENDIANNESS,
    ],
    Raw,
)
