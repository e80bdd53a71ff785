"""What the state machines ask of the shell around them."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from tailrace.common.checkpoints.metadata import Checkpoint
from tailrace.common.messages import Message

Peer: TypeAlias = bytes
"""A connection to the job manager."""

NOBODY: Peer = b""
"""What is sent here is heard only by the job's log and the monitor."""


class Send(NamedTuple):
    to: Peer
    message: Message


class Append(NamedTuple):
    """Record a checkpoint in the job's store. The answer is `Stored`."""

    job: str
    checkpoint: Checkpoint
    publishes: bool


class Export(NamedTuple):
    """Copy the latest checkpoint into a savepoint. The answer is `Stored`."""

    job: str
    checkpoint: Checkpoint
    directory: str


class Stored(NamedTuple):
    job: str
    error: str = ""
    taken_over: bool = False
    savepoint: str = ""


class CheckPaths(NamedTuple):
    """Find out whether these task managers see the job's paths. The answer is `PathsChecked`."""

    job: str
    task_managers: list[Peer]


class PathsChecked(NamedTuple):
    job: str
    problems: dict[Peer, str]
    """For each that has answered. Empty if it sees them all."""
    silent: list[Peer]
    error: str = ""
    """Why the job manager itself cannot use them."""


class Gone(NamedTuple):
    """Something could not be sent, since the connection has ended."""

    peer: Peer


Order: TypeAlias = Send | Append | Export | CheckPaths
Event: TypeAlias = Message | Stored | PathsChecked | Gone
