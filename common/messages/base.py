"""What all messages have in common."""

from __future__ import annotations

import msgspec


class Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Attachment(msgspec.Struct, frozen=True):
    """A file that travels with a job."""

    name: str
    """Its place in the folder where users' code runs."""
    content: bytes
