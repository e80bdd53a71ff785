"""The messages to and from the job manager. Rows between workers travel apart: see `taskmanager/exchange/`."""

from __future__ import annotations

import functools
import operator
from typing import Any, Literal

import msgspec

from tailrace.common.jobgraph import JobGraph, Vertex


class Message(msgspec.Struct, frozen=True, tag=True):
    pass


class VertexMetrics(msgspec.Struct):
    rows_in: int = 0
    rows_out: int = 0
    counters: dict[str, int] = {}


# From a client.


class Reserve(Message, frozen=True):
    """Start workers ahead of a job, while it is still being planned."""

    workers: int


class Submit(Message, frozen=True):
    job: str
    plan: tuple[Vertex, ...]
    config: dict[str, str]


class Cancel(Message, frozen=True):
    job: str


class ResultsTaken(Message, frozen=True):
    """Credit for more results. The job manager passes it on to the worker."""

    job: str
    vertex: int
    subtask: int
    size: int


# To a client.


class Accepted(Message, frozen=True):
    updates: bool
    """Whether the job's last sink gets anything but insertions."""


class Rejected(Message, frozen=True):
    cause: str
    fix: str
    at: str


class Results(Message, frozen=True):
    """A batch from a worker, which the job manager passes on."""

    job: str
    vertex: int
    subtask: int
    printed: bool
    """It holds lines to print, not the rows of a query."""
    body: bytes


LATE_ROWS = "late rows dropped"


class Summary(msgspec.Struct, frozen=True):
    rows_in: int
    rows_by_sink: list[int]
    """In the order of the plan's roots."""
    counters: dict[str, int]

    @property
    def rows_out(self) -> int:
        return sum(self.rows_by_sink)


class Ended(Message, frozen=True):
    outcome: Literal["finished", "cancelled", "failed"]
    error: str
    summary: Summary


# Between a task manager and the job manager.


class Register(Message, frozen=True):
    slots: int


class StartWorker(Message, frozen=True):
    worker: str


class KillWorker(Message, frozen=True):
    worker: str


class WorkerDied(Message, frozen=True):
    worker: str
    cause: str


# From a worker.


class WorkerReady(Message, frozen=True):
    worker: str
    address: str
    """Where other workers send rows."""


class Report(Message, frozen=True):
    """A worker's word on one attempt at a job."""

    job: str
    attempt: int
    subtask: int


class Deployed(Report, frozen=True):
    splits: dict[int, list[Any]]
    """Those of each source vertex, from subtask 0 alone."""


class Drained(Report, frozen=True):
    """All of the worker's tasks have seen the end of their input."""


class Acknowledged(Report, frozen=True):
    checkpoint: int
    prepared: dict[int, Any]
    """By sink vertex."""


class Committed(Report, frozen=True):
    checkpoint: int


class Failed(Report, frozen=True):
    error: str


class Released(Report, frozen=True):
    metrics: list[VertexMetrics]


# To a worker.


class Deploy(Message, frozen=True):
    job: str
    attempt: int
    subtask: int
    graph: JobGraph
    addresses: list[str]


class Start(Message, frozen=True):
    splits: dict[int, list[Any]]


class InjectBarrier(Message, frozen=True):
    checkpoint: int
    last: bool


class CommitSinks(Message, frozen=True):
    checkpoint: int
    last: bool
    prepared: dict[int, list[Any]]


class Release(Message, frozen=True):
    completed: int
    """The last checkpoint that completed. What was prepared for a later one is discarded."""


encode = msgspec.msgpack.encode


def decode(frame: bytes) -> Message:
    message: Message = _decoder().decode(frame)
    return message


@functools.cache
def _decoder() -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(functools.reduce(operator.or_, Message.__subclasses__() + Report.__subclasses__()))
