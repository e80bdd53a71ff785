"""Channels between workers, multiplexed over one ZeroMQ connection for each pair.

ZeroMQ can drop messages without a word, so frames are numbered and a gap fails the attempt.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import msgspec
import zmq

from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.errors import JobError
from tailrace.common.network import Socket, send
from tailrace.taskmanager.elements import Element, Signal
from tailrace.taskmanager.exchange.channels import SIGNAL_BYTES, Inbox, Outbox

EdgeId: TypeAlias = tuple[int, int]
"""The receiving vertex, and which of its inputs."""


class Grant(msgspec.Struct, frozen=True, tag=True, array_like=True):
    credit: int


class Header(msgspec.Struct, frozen=True, array_like=True):
    job: str
    attempt: int
    sender: int
    sequence: int
    edge: EdgeId
    content: Signal | Grant | None
    """None where the frame's body is a batch, in Arrow IPC."""


decode_header = msgspec.msgpack.Decoder(Header).decode


class Link:
    """All channels between this worker and one other, for one attempt at a job."""

    def __init__(self, socket: Socket, job: str, attempt: int, subtask: int) -> None:
        self._socket = socket
        self._identity = (job, attempt, subtask)
        self._sent = 0
        self._received = 0
        self._outboxes: dict[EdgeId, Outbox] = {}
        self._arrivals: dict[EdgeId, _Arrivals] = {}

    def outbox(self, edge: EdgeId, credit: int) -> Outbox:
        self._outboxes[edge] = _RemoteOutbox(credit, self, edge)
        return self._outboxes[edge]

    def inbox(self, edge: EdgeId, credit: int, notify: Callable[[], None]) -> Inbox:
        self._arrivals[edge] = _Arrivals(self, edge, credit, notify)
        return self._arrivals[edge].inbox

    def send(self, edge: EdgeId, content: Signal | Grant | None, body: bytes = b"") -> None:
        header = msgspec.msgpack.encode(Header(*self._identity, self._sent, edge, content))
        self._sent += 1
        with suppress(zmq.Again):  # The line is broken, which `DataPort.check` reports.
            send(self._socket, body, header)

    def receive(self, header: Header, body: memoryview) -> None:
        if header.sequence != self._received:
            raise JobError(f"Frames from worker {header.sender} were lost on the way.")
        self._received += 1
        if isinstance(header.content, Grant):
            self._outboxes[header.edge].refund(header.content.credit)
        else:
            self._arrivals[header.edge].frames.append((header.content, body))

    def admit(self) -> None:
        for arrivals in self._arrivals.values():
            arrivals.admit()

    def close(self) -> None:
        self._socket.close()


class _RemoteOutbox(Outbox):
    def __init__(self, credit: int, link: Link, edge: EdgeId) -> None:
        super().__init__(credit)
        self._link = link
        self._edge = edge

    def send(self, element: Element) -> None:
        signal, body = (None, element.to_ipc()) if isinstance(element, Batch) else (element, b"")
        self.credit -= SIGNAL_BYTES + len(body)
        self._link.send(self._edge, signal, body)


class _Arrivals:
    """Frames that wait for their inbox. About a batch enters in each of the worker's rounds, so that a fast sender
    cannot keep this worker from its own sources, which would hold back the watermark."""

    def __init__(self, link: Link, edge: EdgeId, credit: int, notify: Callable[[], None]) -> None:
        self.frames: deque[tuple[Signal | None, memoryview]] = deque()
        self.inbox = Inbox(edge[1], self._refund, notify)
        self._link = link
        self._edge = edge
        self._worth_granting = credit // 4
        self._owed = 0

    def admit(self) -> None:
        room = 0 if len(self.inbox) else BATCH_ROWS // 4
        while self.frames and (room > 0 or self.frames[0][0] is not None):
            signal, body = self.frames.popleft()
            element = signal or Batch.from_ipc(body)
            room -= element.size if isinstance(element, Batch) else 0
            self.inbox.put(element, SIGNAL_BYTES + len(body))

    def _refund(self, cost: int) -> None:
        self._owed += cost
        if self._owed >= self._worth_granting:
            self._link.send(self._edge, Grant(self._owed))
            self._owed = 0
