"""Which TUMBLE, HOP and CUMULATE windows hold a time.

The windows of a row have evenly spaced ends, so two numbers name them all: the first end, and the *anchor*, which is
where the last of them starts.
"""

from __future__ import annotations

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.plan.node import Window


class WindowGrid:
    def __init__(self, window: Window) -> None:
        self.size = window.size_ms
        self.step = window.step_ms
        self.cumulates = window.kind == "CUMULATE"
        self._offset = window.offset_ms

    def anchors(self, times: Ints) -> Ints:
        period = self.size if self.cumulates else self.step
        return (times - self._offset) // period * period + self._offset

    def first_ends(self, anchors: Ints, after: Ints) -> Ints:
        """The first end that is later than `after`. It may lie past the last."""
        last = anchors + self.size
        steps_back: Ints = (last - 1 - after) // self.step
        return last - steps_back * self.step

    def counts(self, first_ends: Ints, last_ends: Ints) -> Ints:
        steps: Ints = (last_ends - first_ends) // self.step
        return np.maximum(steps + 1, 0)

    def spread(self, anchors: Ints, first_ends: Ints, counts: Ints) -> tuple[Ints, Ints, Ints]:
        """`counts[i]` windows for each i: that i, and their starts and ends."""
        owners = np.repeat(np.arange(len(counts)), counts)
        ends = first_ends[owners] + (np.arange(len(owners)) - arrays.offsets_of(counts)[owners]) * self.step
        return owners, anchors[owners] if self.cumulates else ends - self.size, ends
