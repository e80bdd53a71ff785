"""How far late rows were behind the watermark."""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Ints


class Lateness:
    """A histogram with a bucket for each power of two, which also keeps the greatest value in each."""

    def __init__(self) -> None:
        self._buckets: dict[int, tuple[int, int]] = {}

    def add(self, behind_ms: Ints) -> None:
        powers = np.frexp(behind_ms := np.maximum(behind_ms, 0))[1]
        for power in np.flatnonzero(np.bincount(powers)).tolist():
            values = behind_ms[powers == power]
            self.add_alike(int(values.max()), len(values))

    def add_alike(self, behind_ms: int, rows: int) -> None:
        most, count = self._buckets.get(power := behind_ms.bit_length(), (0, 0))
        self._buckets[power] = max(most, behind_ms), count + rows

    def counts(self) -> dict[int, int]:
        return dict(self._buckets.values())
