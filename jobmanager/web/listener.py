"""The HTTP server. It bounds the time, memory and threads that a caller can take from the job manager."""

from __future__ import annotations

import contextlib
import errno
import io
import logging
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from tailrace.common.addresses import resolve
from tailrace.common.errors import TailraceError
from tailrace.jobmanager.web.protocol import Refusal, Request, Response

PATIENCE_S = 10.0
"""For a whole request to arrive, and again for its response to be taken."""
MOST_BYTES = 64 * 1024
"""Of a request, with its headers."""
MOST_ARRIVING = 64
_MOST_THREADS = 256
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = (
    ("Content-Security-Policy", _POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
)
_log = logging.getLogger("tailrace.jobmanager")


def start(host: str, ports: Sequence[int], answer: Callable[[Request], Response]) -> int:
    """Serve on the first of the ports that is free, and return it."""
    for port in ports:
        try:
            server = _Server(resolve(host), port, answer)
        except OSError as error:
            if error.errno == errno.EADDRINUSE and port != ports[-1]:
                continue
            raise TailraceError(
                f"The dashboard cannot listen on port {port} of {host}: {error.strerror}.\n"
                "  Choose another port or address, or port 0 for any that is free."
            ) from None
        break
    threading.Thread(target=server.serve_forever, args=[None], daemon=True, name="dashboard").start()
    return int(server.server_address[1])


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, host: str, port: int, answer: Callable[[Request], Response]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.answer = answer
        self._arriving: dict[socket.socket, None] = {}
        """The connections whose requests are not complete yet, the oldest first."""
        self._changing = threading.Lock()
        self._room = threading.Semaphore(_MOST_THREADS)

    def process_request(self, request: Any, client_address: Any) -> None:
        """The slowest caller makes room for the newest, so that idle connections cannot fail the health check."""
        with self._changing:
            if len(self._arriving) >= MOST_ARRIVING:
                del self._arriving[oldest := next(iter(self._arriving))]
                with contextlib.suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
            self._arriving[request] = None
        self._room.acquire()
        super().process_request(request, client_address)

    def note_arrival(self, connection: socket.socket) -> None:
        with self._changing:
            self._arriving.pop(connection, None)

    def shutdown_request(self, request: Any) -> None:
        self.note_arrival(request)
        super().shutdown_request(request)
        self._room.release()


class _Rationed(io.RawIOBase):
    """A socket's own time-out would begin anew with each byte."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._deadline, self._left = connection, time.monotonic() + PATIENCE_S, MOST_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left:
            raise _too_large()
        self._connection.settimeout(max(self._deadline - time.monotonic(), 1e-6))
        count = self._connection.recv_into(memoryview(buffer)[: self._left])
        self._left -= count
        return count


class _Handler(BaseHTTPRequestHandler):
    """One request for each connection."""

    server: _Server
    command = requestline = ""
    request_version = default_request_version = "HTTP/1.0"

    def handle(self) -> None:
        self.rfile.close()
        self.rfile = io.BufferedReader(_Rationed(self.connection))
        with contextlib.suppress(OSError):  # The caller has gone.
            try:
                self.handle_one_request()
            except Refusal as refusal:
                self._send(refusal.response)

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, self._body())
        self.server.note_arrival(self.connection)
        try:
            response = self.server.answer(request)
        except Refusal as refusal:
            response = refusal.response
        except Exception:
            _log.exception("The dashboard could not answer a request.")
            raise Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "See the job manager's log.") from None
        self._send(response)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """The standard one would repeat the caller's text, in HTML."""
        self._send(Refusal(HTTPStatus(code), f"{HTTPStatus(code).description}.").response)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: somebody may have put the token into one's address."""

    def _body(self) -> bytes:
        length = ",".join(self.headers.get_all("Content-Length", ["0"])).strip()
        if "Transfer-Encoding" in self.headers or not (length.isascii() and length.isdigit()):
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "A request with a body needs one Content-Length.")
        if len(length) > 9 or int(length) > MOST_BYTES:
            raise _too_large()
        if len(body := self.rfile.read(int(length))) < int(length):
            raise Refusal(HTTPStatus.BAD_REQUEST, "The body is shorter than its Content-Length.")
        return body

    def _send(self, response: Response) -> None:
        self.connection.settimeout(PATIENCE_S)
        self.send_response_only(response.status)
        own = ("Content-Type", response.content_type), ("Content-Length", str(len(response.body)))
        for name, value in (*own, *response.headers, *_HEADERS):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)


def _too_large() -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request may have at most {MOST_BYTES:,} bytes.")
