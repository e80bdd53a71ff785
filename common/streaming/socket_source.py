"""Text from a TCP server, such as `nc -lk 9999`."""

from __future__ import annotations

import codecs
import socket
import threading
from contextlib import suppress

from tailrace.common.errors import DataError
from tailrace.common.streaming.endpoints import SourceContext, SourceFunction
from tailrace.common.streaming.runtime import RuntimeContext

_CONNECT_TIMEOUT_S = 10.0
_RETRY_AFTER_S = 0.5
_LONGEST_LINE = 64 << 20


class SocketTextSource(SourceFunction):
    """When the connection ends or is refused it tries again, `max_retry` times, or for ever if that is negative."""

    def __init__(self, host: str, port: int, delimiter: str, max_retry: int) -> None:
        self._address = (host, port)
        self._delimiter = delimiter
        self._retries = max_retry
        self._connection: socket.socket | None = None

    def open(self, runtime_context: RuntimeContext) -> None:
        self._cancelled = threading.Event()

    def run(self, ctx: SourceContext) -> None:
        while True:
            try:
                with socket.create_connection(self._address, _CONNECT_TIMEOUT_S) as self._connection:
                    self._connection.settimeout(None)
                    self._read(self._connection, ctx)
            except OSError as error:
                if not self._retries:
                    host, port = self._address
                    raise DataError(
                        f"Cannot read from {host}:{port}: {error}.\n  Start the server first, as with: nc -lk {port}"
                    ) from None
            if not self._retries or self._cancelled.wait(_RETRY_AFTER_S):
                return
            self._retries -= 1

    def cancel(self) -> None:
        self._cancelled.set()
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def _read(self, connection: socket.socket, ctx: SourceContext) -> None:
        decoder, rest = codecs.getincrementaldecoder("utf-8")("replace"), ""
        while not self._cancelled.is_set() and (data := connection.recv(1 << 16)):
            *lines, rest = (rest + decoder.decode(data)).split(self._delimiter)
            for line in lines:
                ctx.collect(line.removesuffix("\r") if self._delimiter == "\n" else line)
            if len(rest) > _LONGEST_LINE:
                raise DataError(f"{_LONGEST_LINE >> 20} MB have come without the delimiter {self._delimiter!r}.")
        if rest := rest + decoder.decode(b"", final=True):
            ctx.collect(rest)
