"""Whether a failed job is tried again, and when."""

from __future__ import annotations

from tailrace.common import config as settings
from tailrace.common.config import Config
from tailrace.common.messages import Fault

_TRIES: dict[Fault, int] = {"final": 0, "error": 3, "crash": 6, "outage": 30}
_FIRST_DELAY_MS = 50
_LONGEST_DELAY_MS = 30_000
FORGIVEN_AFTER_MS = 3_600_000


class Restarts:
    """Failures count only while the job gets no further, so one that runs for months can outlive any number.

    A job without input gets no further either, so an hour without a failure also starts the count again.
    """

    def __init__(self, config: Config) -> None:
        self.first_cause = ""
        self._config = config
        self._failures = self._outages = 0
        self._progress = -1
        self._latest_ms = 0

    def delay_ms(self, fault: Fault, cause: str, progress: int, now_ms: int) -> int | None:
        """None if the job is to fail. `progress` is the number of rows read at the latest checkpoint."""
        strategy = settings.RESTART_STRATEGY.read(self._config)
        if (progress > self._progress or now_ms - self._latest_ms >= FORGIVEN_AFTER_MS) and strategy != "fixed-delay":
            self._failures = self._outages = 0
        if not self._failures or fault == "final":
            self.first_cause = cause
        self._failures, self._progress, self._latest_ms = self._failures + 1, progress, now_ms
        self._outages += fault == "outage"
        if strategy == "fixed-delay" and fault != "final":
            allowed = self._failures <= settings.RESTART_ATTEMPTS.read(self._config)
            return settings.RESTART_DELAY.read(self._config) if allowed else None
        if strategy in ("none", "off", "disable") or self._is_one_too_many(fault):
            return None
        return min(_FIRST_DELAY_MS << (self._failures - 1), _LONGEST_DELAY_MS)

    def blame_crash(self, cause: str) -> None:
        """The latest outage was none: a worker has died, and its neighbours were the first to notice."""
        self._outages -= 1
        if self._failures == 1:
            self.first_cause = cause

    def _is_one_too_many(self, fault: Fault) -> bool:
        own = self._failures - self._outages
        if fault != "outage":
            return own > _TRIES[fault]
        # A job that has never got anywhere is more likely behind a firewall than in an outage that will pass.
        return own >= _TRIES["crash"] or self._outages > _TRIES["outage" if self._progress else "crash"]
