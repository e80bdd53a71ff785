"""Between a worker and the job manager."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import msgspec

from tailrace.common.checkpoints.metadata import Metrics, TaskState, VertexState
from tailrace.common.jobgraph import JobGraph
from tailrace.common.messages.base import Attachment, Message
from tailrace.common.observations import WorkerSample

Fault: TypeAlias = Literal["final", "error", "crash", "outage"]
"""A final fault, such as a bad record, would only come again. An error may. A crash is the loss of a process,
and an outage that of a connection or a machine."""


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
    """Those of each source that starts from its beginning, from subtask 0 alone."""


class Remark(Report, frozen=True):
    """For the user."""

    text: str


class Sampled(Report, frozen=True):
    sample: WorkerSample


class OutputWaiting(Report, frozen=True):
    """A sink holds rows that nobody sees until a checkpoint completes."""


class Drained(Report, frozen=True):
    """All of the worker's tasks have seen the end of their input."""


OVERTAKEN = "The input ended before it was stored."
"""The `error` of a checkpoint that was given up, since the job's last one is about to follow."""


class Acknowledged(Report, frozen=True):
    checkpoint: int
    prepared: dict[int, Any]
    """By sink vertex."""
    tasks: list[TaskState]
    error: str = ""
    """Why the state could not be stored."""
    awaits_publication: bool = False
    """A source wants to hear `Published`."""


class Committed(Report, frozen=True):
    left_over: dict[int, Any]


class Failed(Report, frozen=True):
    error: str
    fault: Fault


class Released(Report, frozen=True):
    metrics: list[Metrics]
    spent: bool = False
    """The job may have left something behind in the process, so no other job is to get it."""


# To a worker.


class Restore(msgspec.Struct, frozen=True):
    folder: str
    vertices: list[VertexState | None]
    """For each vertex of the job graph."""
    last: bool


class Deploy(Message, frozen=True):
    job: str
    attempt: int
    subtask: int
    graph: JobGraph
    addresses: list[str]
    folder: str = ""
    """Where checkpoints go."""
    checkpoint: int = 0
    restore: Restore | None = None
    sweep: dict[int, list[Any]] | None = None
    """If given, sinks remove what earlier attempts have left behind, but for this pending output."""
    files: tuple[Attachment, ...] = ()


class Start(Message, frozen=True):
    splits: dict[int, list[Any]]


class Drain(Message, frozen=True):
    """Sources end where they are."""


class InjectBarrier(Message, frozen=True):
    checkpoint: int
    last: bool
    pause: bool
    """The job is about to stop, so sources read no more until another barrier comes."""
    asked_for: bool = False


class CommitSinks(Message, frozen=True):
    last: bool
    pending: dict[int, list[Any]]
    watermarks: dict[int, int]
    committers: int = 1
    """How many workers take part. Files have just one, so that _SUCCESS can follow them all."""


class Published(Message, frozen=True):
    """All output up to the latest barrier is committed, so sources may tell their servers how far they have read."""


class Release(Message, frozen=True):
    sweep: dict[int, list[Any]] | None
    """As in `Deploy`."""
