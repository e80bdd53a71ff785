"""Each line is the value of the table's only column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.config import Config
from tailrace.common.errors import SqlError
from tailrace.common.formats import Block, Codec, Decoded, Decoder, Encoder, Format, MessageCodec, MessageDecoder
from tailrace.common.formats._messages import pack
from tailrace.common.formats._utf8 import require_utf8
from tailrace.common.options import Option, one_of
from tailrace.common.plan.node import Field


def _utf8(text: str) -> str:
    if text.lower().replace("-", "") != "utf8":
        raise ValueError("'UTF-8'")
    return text


class Raw(Codec, MessageCodec, Encoder):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        if len(fields) != 1 or fields[0].type.kind not in t.TEXTS | t.BINARIES:
            raise SqlError(
                "The format 'raw' takes exactly one physical column, a STRING or BYTES.", "Compute the others from it."
            )
        self._is_text = fields[0].type.kind in t.TEXTS

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        return _Lines(self._is_text, bool(wanted))

    def encoder(self) -> Encoder:
        return self

    def message_decoder(self, wanted: Sequence[int], counters: Counter[str]) -> MessageDecoder:
        return _Messages(self._is_text, bool(wanted))

    def message_encoder(self) -> Encoder:
        return _Messages(self._is_text, True)

    def encode(self, batch: Batch) -> pl.Series:
        return batch.columns[0].cast(pl.Binary).fill_null(b"") + pl.Series([b"\n"])


class _Messages(MessageDecoder, Encoder):
    """A NULL message is a row with a NULL."""

    def __init__(self, is_text: bool, wanted: bool) -> None:
        self._is_text = is_text
        self._wanted = wanted

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        if self._is_text and self._wanted:
            pack(messages, False, Counter())
            messages = messages.cast(pl.String)
        return Batch([messages] * self._wanted, len(messages)), np.arange(len(messages))

    def encode(self, batch: Batch) -> pl.Series:
        return batch.columns[0]


class _Lines(Decoder):
    def __init__(self, is_text: bool, wanted: bool) -> None:
        self._is_text = is_text
        self._wanted = wanted

    def decode(self, block: Block) -> Decoded:
        from tailrace.common.formats._fields import texts

        data, size = block.data, block.size
        data[size] = ord("\n")
        unterminated = block.last and size > 0 and data[size - 1] != ord("\n")
        breaks = np.flatnonzero(data[: size + unterminated] == ord("\n"))[:BATCH_ROWS]
        starts = np.concatenate([[0], breaks + 1])
        used = min(int(starts[-1]), size)
        if self._is_text:
            require_utf8(block, used)
        ends = breaks - ((breaks > starts[:-1]) & (data[breaks - 1] == ord("\r")))
        lines = texts(data, np.column_stack([starts[:-1], ends]).ravel(), None)
        return Decoded(
            Batch([lines if self._is_text else lines.cast(pl.Binary)] * self._wanted, len(breaks)), used, len(breaks)
        )


FORMAT = Format(
    "Each line is the value of the table's only column.",
    [
        Option("charset", _utf8, "UTF-8", "The encoding of the text."),
        Option("endianness", one_of("big-endian", "little-endian"), "big-endian", "Without effect on text and bytes."),
    ],
    Raw,
)
