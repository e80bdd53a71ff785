"""The lines of a TCP server as a stream of strings."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask
from tailrace.common.connectors._socket_lines import Cut, LineSource
from tailrace.common.streaming.records import Records


class SocketTextSource(LineSource):
    def cutter(self, reads: Sequence[int | str], subtask: Subtask) -> Cut:
        return self._cut

    def _cut(self, received: bytes) -> tuple[Batch, bytes]:
        *lines, rest = (received.replace(b"\r\n", b"\n") if self.delimiter == b"\n" else received).split(self.delimiter)
        return Records.of([line.decode(errors="replace") for line in lines]), rest
