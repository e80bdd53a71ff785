"""State with a time to live."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tailrace.common.datatypes import DataType
from tailrace.taskmanager.state.keyed import Found, KeyedState
from tailrace.taskmanager.state.timers import NEVER, Timers
from tailrace.taskmanager.state.words import Words


class ExpiringState(KeyedState):
    """Forgets a key `ttl_ms` after its last `lookup`. The task calls `expire` between the operator's calls."""

    def __init__(self, types: Sequence[DataType], ttl_ms: int, now_ms: Callable[[], int]) -> None:
        super().__init__(types)
        self.deadlines = self.attach("expires", Timers())
        self._ttl_ms = ttl_ms
        self._now_ms = now_ms

    def lookup_words(self, keys: Words) -> Found:
        found = super().lookup_words(keys)
        self.deadlines.set(found.slots, np.full(len(found.slots), self._now_ms() + self._ttl_ms))
        return found

    def restore(self, snapshot: pl.DataFrame) -> None:
        """Keys that were stored without a time to live, or with a longer one, start their time now."""
        super().restore(snapshot if "expires" in snapshot else snapshot.with_columns(expires=pl.lit(NEVER, pl.Int64)))

    def expire(self) -> None:
        if self.deadlines.earliest() <= (now_ms := self._now_ms()):
            self.release(self.deadlines.pop(now_ms)[0])
