"""From a client to the job manager."""

from __future__ import annotations

import re
from typing import Literal

from tailrace.common.jobgraph import Vertex
from tailrace.common.messages.base import Attachment, Message

JOB_ID = re.compile(r"[0-9a-z]{1,64}")


class Reserve(Message, frozen=True):
    """Start workers ahead of a job, while it is still being planned."""

    workers: int


class Submit(Message, frozen=True):
    job: str
    plan: tuple[Vertex, ...]
    config: dict[str, str]
    again: bool = False
    """It was running under a job manager that has died."""
    detached: bool = False
    """The client will not follow it."""
    files: tuple[Attachment, ...] = ()
    submitted_ms: int = 0
    """Set by the job manager."""


class Follow(Message, frozen=True):
    """The job's client is back, on a new connection. The answer is `Accepted`, `Ended` or `Rejected`."""

    job: str


class Cancel(Message, frozen=True):
    job: str
    keep_checkpoint: bool = False


class TakeCheckpoint(Message, frozen=True):
    job: str
    directory: str | None = None
    """Where to copy it to, as a savepoint. An empty text means the cluster's folder for savepoints."""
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


class ReadLog(Message, frozen=True):
    job: str
    start: int = 0


class ListTaskManagers(Message, frozen=True):
    pass


class Locate(Message, frozen=True):
    """Asks what is in a savepoint or a folder of checkpoints, which the client's machine may not see."""

    path: str
    config: dict[str, str]
