"""Whether a failed job is tried again, and when."""

from __future__ import annotations

from tailrace.common import config as settings
from tailrace.common.config import Config
from tailrace.common.messages import Fault

_TRIES: dict[Fault, int] = {"final": 0, "error": 3, "crash": 6}
_FIRST_DELAY_MS = 50


class Restarts:
    """Failures count only while the job gets no further, so one that runs for months can outlive any number."""

    def __init__(self, config: Config) -> None:
        self.first_cause = ""
        self._config = config
        self._failures = 0
        self._progress = -1

    def delay_ms(self, fault: Fault, cause: str, progress: int) -> int | None:
        """None if the job is to fail. `progress` is the number of rows read at the latest checkpoint."""
        strategy = settings.RESTART_STRATEGY.read(self._config)
        if progress > self._progress and strategy != "fixed-delay":
            self._failures = 0
        if not self._failures or fault == "final":
            self.first_cause = cause
        self._failures, self._progress = self._failures + 1, progress
        if strategy == "fixed-delay" and fault != "final":
            allowed = self._failures <= settings.RESTART_ATTEMPTS.read(self._config)
            return settings.RESTART_DELAY.read(self._config) if allowed else None
        if strategy in ("none", "off", "disable") or self._failures > _TRIES[fault]:
            return None
        return _FIRST_DELAY_MS << (self._failures - 1)
