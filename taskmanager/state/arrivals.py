"""The order in which slots were first used."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common.arrays import Ints
from tailrace.taskmanager.state.slots import Numbers


class Arrivals(Numbers):
    """Slot numbers depend on how rows were cut into batches, so output that is ordered by them would too."""

    def __init__(self) -> None:
        super().__init__()
        self._next = 0

    def record(self, slots: Ints) -> None:
        self.values[slots] = np.arange(self._next, self._next + len(slots))
        self._next += len(slots)

    def order(self, slots: Ints, times: Ints | None = None) -> Ints:
        """The permutation that sorts slots by their times, and then by arrival."""
        order = np.argsort(self.values[slots])
        return order if times is None else order[np.argsort(times[order], kind="stable")]

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        super().merge(slots, exported)
        self._next = max(self._next, int(self.values[slots].max(initial=0)) + 1)
