"""What travels through a channel, in order: batches, and these signals."""

from __future__ import annotations

from typing import TypeAlias

import msgspec

from tailrace.common.batch import Batch


class _Signal(msgspec.Struct, frozen=True, tag=True, array_like=True):
    pass


class Watermark(_Signal, frozen=True):
    """It also ends idleness."""

    time_ms: int


class Idle(_Signal, frozen=True):
    """The sender has no rows for now, and should not hold time back."""


class EndOfInput(_Signal, frozen=True):
    """No more rows will come. Barriers still do."""


class Barrier(_Signal, frozen=True):
    checkpoint: int
    last: bool


Signal: TypeAlias = Watermark | Idle | EndOfInput | Barrier
Element: TypeAlias = Batch | Signal
