"""Bad input for the ports that a test has opened."""

import contextlib
import random
import select
import socket
import threading

from tailrace.common import addresses


def greeting(mechanism):
    """The first 64 bytes of ZMTP 3.1 (RFC 37)."""
    return b"\xff" + bytes(8) + b"\x7f\x03\x01" + mechanism.ljust(20, b"\0") + bytes(32)


def long_frame(size):
    return b"\x06" + size.to_bytes(8, "big")


def garbage(mechanism):
    noise = random.Random(0).randbytes
    start = greeting(mechanism)
    return [
        b"",
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        noise(100_000),
        b"\x01\x00" + b"\x06\x00hello",  # ZMTP 1.0 and 2.0 have no authentication.
        b"\xff" + bytes(8) + b"\x7f\x01\x08\x00\x00" + b"\x00\x05hello",
        greeting(b"NULL") + b"\x04\x1a\x05READY\x0bSocket-Type\x00\x00\x00\x04PUSH" + b"\x00\x05hello",
        start[:30],
        start + b"\x00\x05hello",
        start + b"\x04\x00",
        start + b"\x04\xc8\x05HELLO\x01\x00" + noise(192),
        start + noise(100_000),
        start + long_frame(2**40) + noise(1000),
        start + long_frame(2**64 - 1),
        start + long_frame(500_000) + noise(1000),
    ]


def plain_connection(address):
    return addresses.plain_connection(address, timeout_s=20)  # Less than ZeroMQ would wait for a handshake by itself.


@contextlib.contextmanager
def pestered(address):
    """Send each kind of garbage on a connection of its own, and keep them all open."""
    with contextlib.ExitStack() as connections:
        for junk in garbage(b"CURVE" if addresses.is_tcp(address) else b"PLAIN"):
            with contextlib.suppress(ConnectionError):
                connections.enter_context(plain_connection(address)).sendall(junk)
        yield


def hear_out(connection):
    """Returns once the other side has hung up."""
    with contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            pass


class Relay:
    """A TCP proxy for one connection. It can hang up, or swallow all that follows while both sides stay connected."""

    def __init__(self, target):
        self.seen = bytearray()
        self.swallows = False
        self._server = socket.create_server(("127.0.0.1", 0))
        self._far = plain_connection(target)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.hang_up()

    def hang_up(self):
        self._closing.set()
        self._thread.join(30)

    def _run(self):
        with self._server, self._far as far, self._server.accept()[0] as near, contextlib.suppress(ConnectionError):
            while not self._closing.is_set():
                for source in select.select([near, far], [], [], 0.01)[0]:
                    if not (data := source.recv(65536)):
                        return
                    self.seen += data
                    if not self.swallows:
                        (far if source is near else near).sendall(data)
