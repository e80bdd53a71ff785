"""What a format provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.options import Option
from tailrace.common.plan.node import Field

PADDING = 128


class Block(NamedTuple):
    """Bytes that start at the start of a record. They belong to the decoder, whose columns may point into them."""

    data: Bytes
    """With at least PADDING bytes of scratch space after `size`."""
    size: int
    last: bool
    """Nothing follows, so the last record needs no line end."""
    first_line: int
    """Counted from 1."""


class Head(NamedTuple):
    """The first lines of a file, without a byte order mark."""

    text: bytes
    whole: bool
    """If not, the last line may be cut short."""
    longest: bool
    """No longer head can be had."""


class Decoded(NamedTuple):
    batch: Batch
    size: int
    """The bytes that were used up. None are while the first record is incomplete; the rest are left unchanged."""
    lines: int


class BadRecord(Exception):
    """The connector adds the name of the file. Among messages, `line` is the index of the bad one."""

    def __init__(self, line: int, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause
        self.fix = fix


class Decoder(ABC):
    state: Any = None
    """What it needs to go on in the middle of a file, as plain data that is replaced and never changed.

    Checkpoints keep it. None always stands for a file of plain records.
    """

    def __init__(self) -> None:
        self.remarks: list[str] = []
        """What it has decided and the user should know, until the connector takes it. It names no file or line."""

    def begin(self, head: Head) -> tuple[int, int] | None:
        """Look at a new file, and tell how many bytes and lines come before its first record.

        None asks for a longer head.
        """
        return 0, 0

    @abstractmethod
    def decode(self, block: Block) -> Decoded: ...

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


class MessageDecoder(ABC):
    @abstractmethod
    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        """The rows in a Binary column of whole messages, in order, and the index of the message that each came from.

        A message may give no row, as a NULL or a skipped one does, or several, as an update does.
        """


class Encoder(ABC):
    header = ""
    """What each file starts with."""

    @abstractmethod
    def encode(self, batch: Batch) -> pl.Series:
        """A text or binary column of whole records, one for each row. Those for a file have their line ends.

        Raises DataError for a value that the format cannot hold.
        """


class Codec(ABC):
    """A format, fitted to a table. The client builds one to check the table, so loading kernels is left to workers."""

    changes: Literal["append", "retract", "upsert"] = "append"
    reads_text = True
    charset = ""
    """Of its files, if an option of the format's own names one."""

    def check_for_files(self) -> None:  # noqa: B027
        """Raises SqlError if it suits only messages."""

    @abstractmethod
    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        """Gives only the `wanted` fields. What it passes over because of `ignore-parse-errors`, it counts."""

    @abstractmethod
    def encoder(self) -> Encoder: ...


class MessageCodec(ABC):
    """A codec that is also one of these can be used by connectors that carry messages."""

    @abstractmethod
    def message_decoder(self, wanted: Sequence[int], counters: Counter[str]) -> MessageDecoder: ...

    @abstractmethod
    def message_encoder(self) -> Encoder:
        """Gives a message for each row, without a line end. It may be NULL."""


@dataclass(frozen=True)
class Format:
    help: str
    options: Sequence[Option[Any]]
    """Named without the format's prefix."""
    codec: Callable[[Sequence[Field], Mapping[str, str], Config], Codec]
    """Takes the fields of a record and the format's own options. Raises SqlError if they do not suit it."""
