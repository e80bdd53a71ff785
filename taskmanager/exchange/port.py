"""A worker's data sockets: the one that rows come in by, and a line to each other worker of its job."""

from __future__ import annotations

import time

import msgspec
import zmq

from tailrace.common.addresses import is_tcp, shown
from tailrace.common.errors import JobError
from tailrace.common.network import Line, Network, receive_headed
from tailrace.taskmanager.exchange.wire import Link, decode_header

CHECK_EVERY_MS = 1000
_MOST_FRAMES_IN_A_ROUND = 4096  # A flood must not keep the worker from its job.


class DataPort:
    def __init__(self, network: Network, address: str, label: str) -> None:
        self.socket = network.listen(zmq.PULL, address, label)
        self._label = label
        self._network = network
        self._attempt: tuple[str, int] | None = None
        self._lines: list[Line] = []
        self._links: dict[int, Link] = {}
        self._check_at = 0.0

    def labelled(self, address: str) -> str:
        """What others are to call. A wrong address may lead to another worker, which would drop the rows in silence."""
        return f"{address}#{self._label}" if is_tcp(address) else address

    def open(self, job: str, attempt: int, subtask: int, addresses: list[str]) -> dict[int, Link]:
        """Returns the links, by the subtask at their other end."""
        self.close()
        self._attempt = (job, attempt)
        for peer, address in enumerate(addresses):
            if peer != subtask:
                self._lines.append(self._network.dial(address))
                self._links[peer] = Link(self._lines[-1].socket, job, attempt, subtask)
        return self._links

    def close(self) -> None:
        """End the attempt's connections. What still arrives for it is dropped."""
        for line in self._lines:
            line.close()
        self._attempt, self._lines, self._links = None, [], {}

    def receive(self, *, drop: bool = False) -> None:
        """Hand what has arrived to its links. Frames of other attempts, and what is no frame at all, are dropped."""
        for _ in range(_MOST_FRAMES_IN_A_ROUND):
            if not self.socket.poll(0):
                return
            head, body = receive_headed(self.socket)
            try:
                header = decode_header(head)
            except (msgspec.DecodeError, UnicodeError):
                continue
            if not drop and (header.job, header.attempt) == self._attempt and header.sender in self._links:
                self._links[header.sender].receive(header, body)

    def check(self) -> None:
        """Fail if a line is broken. Its last frames would leave no gap to notice, and be waited for for ever."""
        if time.monotonic() >= self._check_at:
            self._check_at = time.monotonic() + CHECK_EVERY_MS / 1000
            for line in self._lines:
                if line.is_broken():
                    raise JobError(
                        f"The connection to the worker at {shown(line.address)} was lost, or never made. "
                        "Every task manager must reach it at that address."
                    )
