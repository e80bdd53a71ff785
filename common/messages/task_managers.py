"""Between a task manager and the job manager."""

from __future__ import annotations

from typing import Annotated

import msgspec

from tailrace.common.messages.base import Message
from tailrace.common.shared_paths import Evidence

MOST_SLOTS = 32_768


# From a task manager.


class Register(Message, frozen=True):
    name: str
    """A task manager that registers under a known name replaces the one that had it."""
    slots: Annotated[int, msgspec.Meta(ge=1, le=MOST_SLOTS)]


class Load(msgspec.Struct, frozen=True):
    cores: int = 0
    cpu_percent: float = 0
    """Of all its workers together. 100 is one core."""
    memory_bytes: int = 0
    """What its workers may use."""
    used_bytes: int = 0


class Heartbeat(Message, frozen=True):
    sent_ms: int
    """By the task manager's own clock."""
    load: Load


class Leaving(Message, frozen=True):
    """Asks that its work be moved elsewhere. The answer is `Dismissed`."""


class WorkerDied(Message, frozen=True):
    worker: str
    cause: str


class Output(Message, frozen=True):
    """What a worker has written to its standard output or error."""

    worker: str
    lines: list[str]


class Looked(Message, frozen=True):
    check: int
    problem: str


# To a task manager.


class Renewed(Message, frozen=True):
    """The answer to a heartbeat."""

    until_ms: int
    """By the task manager's clock. After this its work may be given to others, so its workers must have ended."""


class Dismissed(Message, frozen=True):
    """The job manager does not count on this task manager, or no longer."""


class StartWorker(Message, frozen=True):
    worker: str


class KillWorker(Message, frozen=True):
    worker: str


class Look(Message, frozen=True):
    """Asks whether it sees the same at a job's paths as the job manager does."""

    check: int
    evidence: list[Evidence]
