"""The rule that merges the watermarks of a task's channels, or of a source's splits."""

from __future__ import annotations

from tailrace.common.batch import END_OF_TIME, START_OF_TIME
from tailrace.taskmanager.elements import EndOfInput, Idle, Watermark


class WatermarkValve:
    """The merged watermark is the least over the inputs that are neither idle nor finished, and never goes back.

    A finished input does not count as the end of time until all have finished: beside an idle one, it would close
    every window.
    """

    def __init__(self, inputs: int) -> None:
        self.watermark = START_OF_TIME
        self.times = [START_OF_TIME] * inputs
        self.idle: set[int] = set()
        self._unfinished = set(range(inputs))
        self._all_idle = False
        self._holder = -1
        """An input that was last seen to hold the watermark back. While it does, the others need no look."""

    def add(self, watermark: int = START_OF_TIME) -> int:
        """One more input, by its number."""
        self._unfinished.add(len(self.times))
        self.times.append(watermark)
        return len(self.times) - 1

    def beside(self, source: int) -> int:
        """How far the other inputs would let the watermark go."""
        return min((self.times[each] for each in self._unfinished - self.idle - {source}), default=END_OF_TIME)

    def update(self, source: int, signal: Watermark | Idle | EndOfInput) -> list[Watermark | Idle | EndOfInput]:
        """Take an input's signal, and return those to pass on."""
        self.idle.discard(source)
        match signal:
            case Watermark(time_ms):
                self.times[source] = max(self.times[source], time_ms)
            case Idle():
                self.idle.add(source)
            case EndOfInput():
                self._unfinished.discard(source)
        if not self._unfinished:
            return [EndOfInput()]
        holder = self._holder
        if holder in self._unfinished and holder not in self.idle and self.times[holder] <= self.watermark:
            return []

        active = self._unfinished - self.idle
        self._holder = min(sorted(active, reverse=True), key=self.times.__getitem__, default=-1)
        # When all are idle the greatest counts, or else the outcome would depend on which fell idle last.
        merged = self.times[self._holder] if active else max(self.times[each] for each in self.idle)
        was_idle, self._all_idle = self._all_idle, not active
        signals: list[Watermark | Idle | EndOfInput] = []
        if merged > self.watermark or (was_idle and active):
            self.watermark = max(self.watermark, merged)
            signals.append(Watermark(self.watermark))
        if not active and (signals or not was_idle):
            signals.append(Idle())
        return signals
