"""From the job manager to a client."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Literal, TypeAlias

import msgspec

from tailrace.common.messages.base import Message
from tailrace.common.messages.from_client import ResultsTaken
from tailrace.common.messages.task_managers import Load
from tailrace.common.observations import JobReport

LATE_ROWS = "late rows dropped"

Outcome: TypeAlias = Literal["finished", "stopped", "cancelled", "failed"]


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

    def receipt(self) -> ResultsTaken:
        return ResultsTaken(self.job, self.attempt, self.vertex, self.subtask, len(self.body), self.printed)


class Notice(Message, frozen=True):
    text: str
    job: str = ""


class Pulse(Message, frozen=True):
    """Means nothing. The job manager learns that a client has gone when this cannot be sent."""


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
    """WAITING, STARTING, DEPLOYING, RUNNING or RELEASING; in the end FINISHED, STOPPED, CANCELLED or FAILED."""
    parallelism: int
    restarts: int
    checkpoint: int
    folder: str
    started_ms: int = 0
    """Since 1970."""
    ended_ms: int = 0
    detail: str = ""
    """What it waits for, or why it failed."""

    def plain(self) -> dict[str, object]:
        """As `--json` and the HTTP API give it."""

        def time_of(millis: int) -> str | None:
            return datetime.fromtimestamp(millis // 1000, UTC).isoformat() if millis else None

        return {
            "id": self.job,
            "name": self.name,
            "state": self.phase,
            "parallelism": self.parallelism,
            "restarts": self.restarts,
            "checkpoint": self.checkpoint,
            "checkpoint_folder": self.folder or None,
            "submitted": time_of(self.started_ms),
            "ended": time_of(self.ended_ms),
            "detail": self.detail or None,
        }


class Jobs(Message, frozen=True):
    jobs: list[JobStatus]
    """Those that run, and the latest that have ended, in the order of their submission."""


class Described(Message, frozen=True):
    report: JobReport | None


class Log(Message, frozen=True):
    lines: list[str]
    end: int
    """Where the next `ReadLog` starts."""


class TaskManagerStatus(msgspec.Struct, frozen=True):
    name: str
    slots: int
    free_slots: int
    leaving: bool
    load: Load


class TaskManagers(Message, frozen=True):
    task_managers: list[TaskManagerStatus]


class Located(Message, frozen=True):
    is_query: bool
    place_in_script: int
