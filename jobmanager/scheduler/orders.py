"""What the state machines ask of the shell around them."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from tailrace.common.checkpoints.metadata import Checkpoint
from tailrace.common.messages import Message

Peer: TypeAlias = bytes
"""A connection to the job manager."""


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


Order: TypeAlias = Send | Append | Export
