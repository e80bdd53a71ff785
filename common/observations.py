"""What workers measure of a running job, and what the job manager makes of it.

Workers send samples. The job manager answers `Describe` with a `JobReport`, which is plain data that JSON can hold.
Its texts may contain users' own (table names, keys, errors), so they must be shown as text. Passwords are not in it.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

import msgspec

from tailrace.common.terminal import visible

Phase: TypeAlias = Literal["waiting", "deploying", "running", "releasing", "finished", "stopped", "cancelled", "failed"]
Exchange: TypeAlias = Literal["forward", "hash", "single", "rebalance", "broadcast", "custom"]
Trouble: TypeAlias = Literal[
    "no-input",
    "watermark-held",
    "long-window",
    "late-rows",
    "time-unit",
    "bottleneck",
    "slow-reader",
    "hot-key",
    "state-growth",
    "stalled",
]


# From a worker. Times are milliseconds since 1970, from START_OF_TIME to END_OF_TIME.


class _Sample(msgspec.Struct, frozen=True, array_like=True):
    pass


class Laggard(_Sample, frozen=True):
    """Of the splits that are neither idle nor finished, the one that is furthest behind."""

    name: str
    watermark: int
    quiet_ms: int
    """How long it has given no rows."""
    has_given_rows: bool


class SourceSample(_Sample, frozen=True):
    size: float
    """Of its splits together, in the connector's own unit."""
    read: float
    laggard: Laggard | None
    leading_watermark: int
    """That of the split that is furthest ahead."""


class HotKey(_Sample, frozen=True):
    """A key that has most of a subtask's recent rows."""

    text: str
    share: float
    next_share: float
    """That of the next most frequent key."""


class TaskSample(_Sample, frozen=True):
    rows_in: int
    rows_out: int
    busy_ms: int
    """In this attempt so far, as is `blocked_ms`."""
    blocked_ms: int
    watermark: int
    """The one that it has been given. For a source, its own."""
    watermark_out: int
    idle: bool
    ended: bool
    event_time: int | None
    """For a task that gives rows their times, that of a recent row."""
    state_entries: int
    state_bytes: int
    counters: dict[str, int]
    lateness: dict[int, int]
    """The number of late rows, by how far at most they were behind the watermark."""
    waits_for: int | None = None
    """The watermark at which it next has something to emit."""
    waiting_ms: int = 0
    """How long it has waited for a server, as a sink or a lookup may."""
    hot_key: HotKey | None = None
    source: SourceSample | None = None


class WorkerSample(_Sample, frozen=True):
    age_ms: int
    """How long the attempt has run, by the worker's clock."""
    tasks: list[TaskSample]
    """For each vertex."""


# From the job manager. Rates and shares are over the last few seconds. Times are None where there is none.


class Figures(msgspec.Struct, frozen=True):
    """Of one subtask, or of all subtasks of a vertex: counts are then summed, and the rest is from the worst."""

    rows_in: int = 0
    """Since the job first began: a restart goes on from the checkpoint's counts. A source has only `rows_out`."""
    rows_out: int = 0
    rows_in_per_s: float = 0.0
    rows_out_per_s: float = 0.0
    busy: float = 0.0
    """The share of its worker's time that it takes, from 0 to 1. One thread runs a subtask of every vertex.
    Waiting for a server counts too."""
    backpressure: float = 0.0
    """The share of the time in which it has work, but what follows it has no room. From 0 to 1."""
    watermark_ms: int | None = None
    """The event time that it has reached, since 1970. None before the first watermark, and once it has ended."""
    next_due_ms: int | None = None
    """The watermark at which its next window closes, or its next timer fires."""
    state_entries: int = 0
    """Keys, and the rows that are stored under them."""
    state_bytes: int = 0
    """An estimate, which includes rows that have been moved to disk."""
    late_rows: int = 0
    idle: bool = False
    ended: bool = False


class Input(msgspec.Struct, frozen=True):
    """An edge of the graph."""

    vertex: int
    """Where the rows come from, as a place in `JobReport.vertices`."""
    exchange: Exchange
    keys: list[str] = []
    """The columns that a table's rows are hashed by."""


class VertexReport(msgspec.Struct, frozen=True):
    name: str
    """Short, and unique in the job, as in "read orders" or "window aggregate 2"."""
    description: str
    """The operation with its details, much as EXPLAIN gives it."""
    at: str
    """Where the SQL asks for it, as in "job.sql:7:3". May be empty."""
    inputs: list[Input]
    """A source has none."""
    time_zone: str
    """The zone in which its event times are to be shown."""
    figures: Figures = Figures()
    subtasks: list[Figures] = []
    """By subtask. It is empty until the first samples have come."""
    counters: dict[str, int] = {}
    """Summed over the subtasks: users' own metrics, and ours, such as "broken records skipped". They may go down."""
    progress: float | None = None
    """For a source of a bounded job, how much it has read, from 0 to 1."""
    held_back_by: str = ""
    """For a source with watermarks, the file or partition that is furthest behind."""


class CheckpointReport(msgspec.Struct, frozen=True):
    number: int
    status: Literal["running", "completed", "failed"]
    age_ms: int
    """How long ago it began."""
    duration_ms: int
    """Until it was recorded or failed, or so far."""
    size_bytes: int
    """Of all its state, including files that it shares with earlier checkpoints."""
    error: str = ""


class Checkpoints(msgspec.Struct, frozen=True):
    completed: int = 0
    """How many, since this job manager took the job up. So is `failed`."""
    failed: int = 0
    recent: list[CheckpointReport] = []
    """The newest is last."""


class ErrorReport(msgspec.Struct, frozen=True):
    age_ms: int
    attempt: int
    text: str
    """It may have many lines."""


class Finding(msgspec.Struct, frozen=True):
    """Something that keeps output back or loses rows, in plain sentences."""

    kind: Trouble
    vertex: int
    text: str
    remedy: str

    def __str__(self) -> str:
        return visible(f"{self.text}\n  {self.remedy}")


class JobReport(msgspec.Struct, frozen=True):
    job: str
    name: str
    """May be empty."""
    phase: Phase
    parallelism: int
    """0 until the job is first deployed, and `vertices` is empty until then."""
    bounded: bool
    age_ms: int
    """Since it was submitted, or until it ended."""
    restarts: int
    """Including those for a new parallelism."""
    vertices: list[VertexReport]
    """Each after its inputs."""
    progress: float | None
    """For a bounded job, how much of its input has been read, from 0 to 1."""
    checkpoints: Checkpoints
    errors: list[ErrorReport]
    """The most recent, with the newest last."""
    findings: list[Finding]
    """Those that hold now. A healthy job has none."""

    @property
    def sources(self) -> list[VertexReport]:
        return [vertex for vertex in self.vertices if not vertex.inputs]

    @property
    def sinks(self) -> list[VertexReport]:
        consumed = {edge.vertex for vertex in self.vertices for edge in vertex.inputs}
        return [vertex for number, vertex in enumerate(self.vertices) if number not in consumed]
