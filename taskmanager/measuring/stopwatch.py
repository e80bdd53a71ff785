"""Adding up the time in which something holds."""

from __future__ import annotations

from collections.abc import Callable


class Stopwatch:
    """It reads the clock only when it is switched."""

    def __init__(self, now_ms: Callable[[], int]) -> None:
        self._now_ms = now_ms
        self._before_ms = 0
        self._since_ms: int | None = None

    def switch(self, on: bool) -> None:
        if on != (self._since_ms is not None):
            self._before_ms, self._since_ms = self.total_ms(), self._now_ms() if on else None

    def total_ms(self) -> int:
        return self._before_ms + (0 if self._since_ms is None else self._now_ms() - self._since_ms)
