"""The messages to and from the job manager. Rows between workers travel apart: see `taskmanager/exchange/`."""

from __future__ import annotations

import functools
import operator
from typing import Any, Literal, TypeAlias

import msgspec

from tailrace.common.checkpoints.metadata import Metrics, TaskState, VertexState
from tailrace.common.jobgraph import JobGraph, Vertex
from tailrace.common.observations import JobReport, WorkerSample

LATE_ROWS = "late rows dropped"

Outcome: TypeAlias = Literal["finished", "stopped", "cancelled", "failed"]
Fault: TypeAlias = Literal["final", "error", "crash"]
"""A final fault, such as a bad record, would only come again. An error may. A crash is the loss of a process."""


class Message(msgspec.Struct, frozen=True, tag=True):
    pass


# From a client.


class Reserve(Message, frozen=True):
    """Start workers ahead of a job, while it is still being planned."""

    workers: int


class Submit(Message, frozen=True):
    job: str
    plan: tuple[Vertex, ...]
    config: dict[str, str]
    again: bool = False
    """It was running under a job manager that has died."""


class Cancel(Message, frozen=True):
    job: str
    keep_checkpoint: bool = False


class TakeCheckpoint(Message, frozen=True):
    job: str
    directory: str | None = None
    """Where to copy it to, as a savepoint."""
    then: Literal["continue", "stop", "rescale"] = "continue"
    drain: bool = False
    """End the input first, which closes every window."""
    parallelism: int = 0


class ResultsTaken(Message, frozen=True):
    """Credit for more results. The job manager passes it on to the worker."""

    job: str
    attempt: int
    vertex: int
    subtask: int
    size: int
    printed: bool


class Forget(Message, frozen=True):
    """The client knows how the job ended. Until then its checkpoints must stay, or it might be run twice."""

    job: str


class ListJobs(Message, frozen=True):
    pass


class Describe(Message, frozen=True):
    job: str


# To a client.


class Accepted(Message, frozen=True):
    job: str
    """Not the id that was submitted, if the job goes on from a checkpoint."""
    updates: bool
    """Whether the job's last sink gets anything but insertions."""


class Rejected(Message, frozen=True):
    cause: str
    fix: str
    at: str


class Results(Message, frozen=True):
    """A batch from a worker, which the job manager passes on."""

    job: str
    attempt: int
    vertex: int
    subtask: int
    after_checkpoint: int
    printed: bool
    """It holds lines to print, not the rows of a query."""
    body: bytes


class Notice(Message, frozen=True):
    text: str


class CheckpointTaken(Message, frozen=True):
    error: str
    path: str


class Summary(msgspec.Struct, frozen=True):
    rows_in: int
    rows_by_sink: list[int]
    """In the order of the plan's roots."""
    counters: dict[str, int]

    @property
    def rows_out(self) -> int:
        return sum(self.rows_by_sink)


class Ended(Message, frozen=True):
    job: str
    outcome: Outcome
    error: str
    summary: Summary
    resume_from: str = ""
    litter: str = ""
    """A folder of checkpoints that waits for `Forget`."""


class Forgotten(Message, frozen=True):
    pass


class JobStatus(msgspec.Struct, frozen=True):
    job: str
    name: str
    phase: str
    parallelism: int
    restarts: int
    checkpoint: int
    folder: str


class Jobs(Message, frozen=True):
    jobs: list[JobStatus]


class Described(Message, frozen=True):
    report: JobReport | None


# Between a task manager and the job manager.


class Register(Message, frozen=True):
    name: str
    """A task manager that registers under a known name replaces the one that had it."""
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


class Start(Message, frozen=True):
    splits: dict[int, list[Any]]


class Drain(Message, frozen=True):
    """Sources end where they are."""


class InjectBarrier(Message, frozen=True):
    checkpoint: int
    last: bool
    pause: bool
    """The job is about to stop, so sources read no more until another barrier comes."""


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


encode = msgspec.msgpack.encode


def decode(frame: bytes) -> Message:
    message: Message = _decoder().decode(frame)
    return message


@functools.cache
def _decoder() -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(functools.reduce(operator.or_, Message.__subclasses__() + Report.__subclasses__()))
