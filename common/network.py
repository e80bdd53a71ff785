"""ZeroMQ sockets that admit only those who know the cluster's secret, and never drop a message for lack of room.

Over TCP they use CURVE. Both key pairs are derived from the secret, so each side proves to the other that it knows it,
and only the connecting side's pair also from the release: a listener can then tell another version from a stranger.
An ipc socket lies in a private folder, so it takes the secret as a password and encrypts nothing.
"""

from __future__ import annotations

import errno
import hmac
import math
import os
import resource
import threading
import time
from socket import SOMAXCONN
from typing import TypeAlias, cast

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from tailrace.common.addresses import TcpAddress, endpoint, is_tcp, plain_connection, resolve, shown, split_label
from tailrace.common.errors import TailraceError
from tailrace.common.version import RELEASE

Socket: TypeAlias = zmq.Socket[bytes]

SECRET_VARIABLE = "TAILRACE_SECRET"

SILENCE_S = 15
"""A TCP connection whose other end has not answered for so long is closed."""

_TCP_FRAME_BYTES = 1 << 20  # A stranger can make a listener hold this much, until the time for the handshake is up.
_IPC_FRAME_BYTES = 1 << 28
_FRAME_OVERHEAD_BYTES = 64
_HANDSHAKE_MS = 10_000
_MOST_OPEN_FILES = 1 << 16
_MOST_SOCKETS = 1 << 13
_ZMTP_SIGNATURE = b"\xff"
_ADMITTED, _WRONG_SECRET, _OTHER_RELEASE = 200, 400, 500


class Unreachable(TailraceError):
    """Nothing of ours answers at an address. It may later."""


class Refused(TailraceError):
    """The other side has another secret or version. Trying again will not help."""


class Network:
    """A process's sockets."""

    def __init__(self, secret: str, release: str = RELEASE) -> None:
        self._release = release
        self._password = hmac.digest(secret.encode(), b"ipc", "sha256")
        self._secret = secret
        self._caller_keys = _key_pair(secret, f"caller {release}")
        self._context = zmq.Context()
        self._context.max_sockets = _MOST_SOCKETS
        self._guarded = False

    def listen(self, kind: int, address: str, label: str = "") -> Socket:
        """A TCP address may have a range of ports, or port 0. `bound_address` tells which was taken.

        With a `label`, it admits over TCP only those who call ADDRESS#LABEL, not those who mean another listener.
        """
        self._guard()
        socket = self._socket(kind, address)
        socket.backlog = SOMAXCONN
        try:
            if is_tcp(address):
                socket.curve_server = True
                socket.curve_secretkey = self._listener_keys(label)[1]
                _bind_free_port(socket, TcpAddress.parse(address))
            else:
                socket.plain_server = True
                socket.bind(address)
        except (OSError, zmq.ZMQError) as error:
            socket.close()
            cause = zmq.strerror(error.errno) if isinstance(error, zmq.ZMQError) and error.errno else error.strerror
            raise TailraceError(f"Cannot listen on {shown(address)}: {cause}.") from None
        return socket

    def connect(self, kind: int, address: str) -> Socket:
        """It returns at once, and a refusal is silent: see `check`. What is on its way when it reconnects is lost."""
        socket = self._caller(kind, address, reconnect=True)
        socket.connect(address)
        return socket

    def dial(self, address: str, kind: int = zmq.PUSH) -> Line:
        return Line(self._caller(kind, address, reconnect=False), address)

    def check(self, address: str, timeout_s: float = 5.0) -> None:
        """Shake hands with the ROUTER socket at `address`, or raise `Unreachable` or `Refused`."""
        _expect_greeting(address, timeout_s)
        with self._caller(zmq.DEALER, address, reconnect=False) as socket:
            ends = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(ends | zmq.EVENT_CLOSED) as events:
                try:
                    socket.connect(address)
                    end = recv_monitor_message(events) if events.poll(int(timeout_s * 1000)) else None
                finally:
                    socket.disable_monitor()  # ZeroMQ's thread would block on an event that has no reader.
        if end is None or end["event"] == zmq.EVENT_CLOSED:
            raise Unreachable(f"The job manager at {shown(address)} does not answer.")
        if end["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            return
        if end["event"] == zmq.EVENT_HANDSHAKE_FAILED_AUTH and end["value"] == _OTHER_RELEASE:
            raise Refused(
                f"The job manager at {shown(address)} runs another version of tailrace or Python.\n"
                f"  This is {self._release}. Install the same versions of both on every machine."
            )
        _expect_greeting(address, timeout_s)  # CURVE hangs up on a stranger, but so does a process that is ending.
        raise Refused(
            f"The job manager at {shown(address)} refused the connection: the secret is wrong.\n"
            "  Use a copy of the job manager's secret file."
        )

    def _listener_keys(self, label: str) -> tuple[bytes, bytes]:
        """The same in every release, or another version would be taken for a wrong secret."""
        return _key_pair(self._secret, f"listener {label}")

    def _caller(self, kind: int, address: str, *, reconnect: bool) -> Socket:
        socket = self._socket(kind, address)
        socket.reconnect_ivl = 10 if reconnect else -1
        socket.reconnect_ivl_max = 500 if is_tcp(address) else 50
        if not is_tcp(address):
            socket.plain_username, socket.plain_password = self._release.encode(), self._password
            return socket
        socket.curve_serverkey = self._listener_keys(split_label(address)[1])[0]
        socket.curve_publickey, socket.curve_secretkey = self._caller_keys
        socket.connect_timeout = _HANDSHAKE_MS
        if not reconnect:  # A proxy on the way answers TCP's keep-alives even when it passes nothing on.
            socket.heartbeat_ivl, socket.heartbeat_timeout = SILENCE_S * 1000 // 5, SILENCE_S * 1000
        return socket

    def _socket(self, kind: int, address: str) -> Socket:
        socket = self._context.socket(kind)
        socket.sndhwm = socket.rcvhwm = 0  # Credit bounds the queues instead.
        socket.linger = 0
        socket.handshake_ivl = _HANDSHAKE_MS
        socket.maxmsgsize = _TCP_FRAME_BYTES if is_tcp(address) else _IPC_FRAME_BYTES
        if is_tcp(address):
            socket.ipv6 = "[" in address
            socket.tcp_keepalive, socket.tcp_keepalive_cnt = 1, 4
            socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = math.ceil(SILENCE_S / 5)
            socket.tcp_maxrt = SILENCE_S * 1000
        return socket

    def _guard(self) -> None:
        if not self._guarded:
            self._guarded = True
            # Under the usual limit of 1,024, idle connections could leave a job unable to open its files.
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_OPEN_FILES)), hard))
            requests = self._context.socket(zmq.REP)
            requests.bind("inproc://zeromq.zap.01")
            threading.Thread(target=self._authenticate, args=[requests], daemon=True, name="authenticator").start()

    def _authenticate(self, requests: Socket) -> None:
        """Answer ZeroMQ's question about each new connection (RFC 27). Without an answerer it would admit anyone."""
        while True:
            version, request, _domain, _address, _identity, *credentials = requests.recv_multipart()
            requests.send_multipart([version, request, b"%d" % self._verdict(credentials), b"", b"", b""])

    def _verdict(self, credentials: list[bytes]) -> int:
        match credentials:
            case [b"CURVE", key]:  # To get this far it had to know the listener's key, and so the secret.
                return _ADMITTED if hmac.compare_digest(z85.encode(key), self._caller_keys[0]) else _OTHER_RELEASE
            case [b"PLAIN", release, password] if hmac.compare_digest(password, self._password):
                return _ADMITTED if release == self._release.encode() else _OTHER_RELEASE
        return _WRONG_SECRET


class Line:
    """A connection that, once broken, stays so instead of going on after a gap."""

    def __init__(self, socket: Socket, address: str) -> None:
        self.address = address
        self.socket = socket
        self._events = socket.get_monitor_socket(zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED)
        self._broken_from = time.monotonic() + SILENCE_S  # ZeroMQ has no event for a name that it cannot find.
        socket.connect(split_label(address)[0])

    def is_broken(self) -> bool:
        while self._events.poll(0):
            connected = recv_monitor_message(self._events)["event"] == zmq.EVENT_CONNECTED
            self._broken_from = math.inf if connected else 0
        return time.monotonic() >= self._broken_from

    def close(self) -> None:
        self.socket.disable_monitor()
        self._events.close(0)
        self.socket.close()


def bound_address(socket: Socket) -> str:
    return os.fsdecode(cast(bytes, socket.last_endpoint))


def send(socket: Socket, body: bytes, head: bytes | None = None) -> None:
    """Send a body of any size, in frames within the limit. `head` goes before it: on a ROUTER, the receiver.

    It never blocks, and raises `zmq.Again` if the connection has ended for good.
    """
    frames: list[bytes | memoryview] = [body]
    if len(body) > _TCP_FRAME_BYTES - _FRAME_OVERHEAD_BYTES:
        step = int(socket.maxmsgsize) - _FRAME_OVERHEAD_BYTES
        frames = [memoryview(body)[start : start + step] for start in range(0, len(body), step)]
    socket.send_multipart(frames if head is None else [head, *frames], zmq.NOBLOCK, copy=False)


def receive(socket: Socket) -> bytes:
    return b"".join(socket.recv_multipart())


def receive_headed(socket: Socket) -> tuple[bytes, memoryview]:
    """The head, which on a ROUTER is the sender, and the body."""
    head, *frames = socket.recv_multipart(copy=False)
    return head.bytes, frames[0].buffer if len(frames) == 1 else memoryview(b"".join(each.buffer for each in frames))


def _key_pair(secret: str, role: str) -> tuple[bytes, bytes]:
    private = z85.encode(hmac.digest(secret.encode(), role.encode(), "sha256"))
    return zmq.curve_public(private), private


def _bind_free_port(socket: Socket, address: TcpAddress) -> None:
    host = resolve(address.host)
    for port in address.ports:
        try:
            socket.bind(endpoint(host, port))
            return
        except zmq.ZMQError as error:
            if error.errno != errno.EADDRINUSE or port == address.ports[-1]:
                raise


def _expect_greeting(address: str, timeout_s: float) -> None:
    """ZeroMQ does not say why it cannot connect, and a plain socket does."""
    try:
        with plain_connection(address, timeout_s) as connection:
            if connection.recv(1) != _ZMTP_SIGNATURE:
                raise Unreachable(f"What listens at {shown(address)} is not a job manager.")
    except OSError as error:
        raise Unreachable(f"No job manager answers at {shown(address)}: {error.strerror or error}.") from None
