"""Rows from a TCP server, such as `nc -lk 9999`: each line is a message of the table's format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import options
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME, Connector, Subtask, _message_formats
from tailrace.common.connectors._socket_lines import Cut, LineSource
from tailrace.common.formats import PADDING, BadRecord
from tailrace.common.options import Option, integer
from tailrace.common.plan.tables import TableSpec

HOST = Option("hostname", str, "localhost", "The server's name or address.")
PORT = Option("port", integer(1, 65_535), 0, "It says where the server listens, as 9999 does for: nc -lk 9999")
FORMAT = Option("format", str, "", "It says how a line is written, as in 'format' = 'csv'.")
DELIMITER = Option("byte-delimiter", integer(0, 255), 10, "The byte that ends a line.")
RETRIES = Option("max-retries", integer(-1), 0, "How often to connect again if the server is gone; -1 for ever.")
OPTIONS: list[Option[Any]] = [CONNECTOR_NAME, HOST, PORT, FORMAT, DELIMITER, RETRIES]


class SocketTable(LineSource):
    def __init__(self, table: TableSpec, config: Config) -> None:
        given = table.options
        options.check(given, [*OPTIONS, *_message_formats.options_of(FORMAT, given)], "The socket connector")
        super().__init__(HOST.read(given), PORT.require(given), bytes([DELIMITER.read(given)]), RETRIES.read(given))
        self._codec, self.changes = _message_formats.fitted(FORMAT, given, table.columns, config)

    def cutter(self, reads: Sequence[int | str], subtask: Subtask) -> Cut:
        from tailrace.common.formats._fields import texts

        decoder, lines_before = self._codec.message_decoder(list(map(int, reads)), subtask.counters), 0

        def cut(received: bytes) -> tuple[Batch, bytes]:
            nonlocal lines_before
            data = np.frombuffer(received + bytes(PADDING), np.uint8)
            breaks = np.flatnonzero(data[: len(received)] == self.delimiter[0])
            starts = np.concatenate([[0], breaks[:-1] + 1])
            ends = breaks - ((breaks > starts) & (data[breaks - 1] == ord("\r"))) * (self.delimiter == b"\n")
            lines = texts(data, np.column_stack([starts, ends]).ravel(), None).cast(pl.Binary)
            try:
                batch, _ = decoder.decode_messages(lines)
            except BadRecord as error:
                place = f"Line {lines_before + error.line + 1} from {self.name_of(0)}"
                raise _message_formats.blame(error, place) from None
            lines_before += len(lines)
            return batch, received[breaks[-1] + 1 :]

        return cut


CONNECTOR = Connector(
    "Lines from a TCP server, such as `nc -lk 9999`. They cannot be read again.", OPTIONS, SocketTable
)
