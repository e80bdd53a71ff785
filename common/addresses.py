"""Addresses as users write them, HOST:PORT, and as ZeroMQ does: tcp://HOST:PORT or ipc://PATH."""

from __future__ import annotations

import re
import socket
from typing import NamedTuple

from tailrace.common.errors import TailraceError

_NAME = r"(?:[a-z0-9][\w-]{0,62}\.)*[a-z0-9][\w-]{0,62}\.?"
_HOST_AND_PORTS = re.compile(
    rf"(?:tcp://)?(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<host>{_NAME})):(?P<first>\d{{1,5}})(?:-(?P<last>\d{{1,5}}))?",
    re.ASCII | re.IGNORECASE,
)
_LAST_PORT = 65535


class TcpAddress(NamedTuple):
    host: str
    ports: range
    """A listener takes the first that is free, and any free one for port 0."""

    @staticmethod
    def parse(text: str) -> TcpAddress:
        if found := _HOST_AND_PORTS.fullmatch(text.strip()):
            ports = range(int(found["first"]), int(found["last"] or found["first"]) + 1)
            if ports and ports[-1] <= _LAST_PORT:
                return TcpAddress(found["six"] or found["host"], ports)
        raise TailraceError(
            f"`{text}` is not an address.\n"
            f"  Write HOST:PORT, such as 10.0.0.5:6123 or [::1]:6123, with a port of at most {_LAST_PORT}."
        )

    def __str__(self) -> str:
        return endpoint(self.host, self.ports[0]) + (f"-{self.ports[-1]}" if len(self.ports) > 1 else "")


def endpoint(host: str, port: int) -> str:
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


def is_tcp(address: str) -> bool:
    return not address.startswith("ipc://")


def shown(address: str) -> str:
    return split_label(address)[0].removeprefix("tcp://")


def split_label(address: str) -> tuple[str, str]:
    """A TCP address may end in #LABEL: see `Network.listen`. In a path, # is a character like any other."""
    return address.partition("#")[::2] if is_tcp(address) else (address, "")


def resolve(host: str) -> str:
    """ZeroMQ listens on numbers only, and connects to a name's IPv4 address."""
    found = socket.getaddrinfo(host, None, socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM)
    return str(found[0][4][0])


def plain_connection(address: str, timeout_s: float) -> socket.socket:
    if is_tcp(address):
        host, ports = TcpAddress.parse(address)
        return socket.create_connection((resolve(host), ports[0]), timeout_s)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout_s)
        connection.connect(address.removeprefix("ipc://"))
        return connection.dup()


def own_host_towards(address: str) -> str:
    """This machine's number on the network that leads to `address`. Nothing is sent."""
    host, ports = TcpAddress.parse(address)
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, ports[0]))
        return str(probe.getsockname()[0])
