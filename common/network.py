"""ZeroMQ sockets that admit only those who know the cluster's secret, and never drop a message for lack of room."""

from __future__ import annotations

import hmac
import threading
from typing import TypeAlias

import zmq

Socket: TypeAlias = zmq.Socket[bytes]

SECRET_VARIABLE = "TAILRACE_SECRET"


class Network:
    """A process's sockets."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._context = zmq.Context()
        self._guarded = False

    def listen(self, kind: int, address: str) -> Socket:
        if not self._guarded:
            self._guarded = True
            requests = self._context.socket(zmq.REP)
            requests.bind("inproc://zeromq.zap.01")
            threading.Thread(target=self._authenticate, args=[requests], daemon=True, name="authenticator").start()
        socket = self._socket(kind)
        socket.plain_server = True
        socket.bind(address)
        return socket

    def connect(self, kind: int, address: str, *, reconnect: bool = True) -> Socket:
        """Without `reconnect`, a broken connection stays broken instead of going on after a gap."""
        socket = self._socket(kind)
        socket.plain_username = b"tailrace"
        socket.plain_password = self._secret
        socket.reconnect_ivl = 10 if reconnect else -1
        socket.reconnect_ivl_max = 50
        socket.connect(address)
        return socket

    def _socket(self, kind: int) -> Socket:
        socket = self._context.socket(kind)
        socket.sndhwm = socket.rcvhwm = 0  # Credit bounds the queues instead.
        socket.linger = 0
        return socket

    def _authenticate(self, requests: Socket) -> None:
        """Answer ZeroMQ's question about each new connection (RFC 27). Without an answerer it would admit anyone."""
        while True:
            version, request, _domain, _address, _identity, mechanism, *credentials = requests.recv_multipart()
            known = mechanism == b"PLAIN" and hmac.compare_digest(credentials[1], self._secret)
            requests.send_multipart([version, request, b"200" if known else b"400", b"", b"", b""])
