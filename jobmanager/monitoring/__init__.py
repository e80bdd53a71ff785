"""Follows the jobs by listening to all that the job manager hears and says. It does no I/O, and decides nothing."""

from __future__ import annotations

from tailrace.common import messages
from tailrace.common.observations import JobReport, WorkerSample
from tailrace.jobmanager.scheduler.orders import Order, Stored


class Monitor:
    def __init__(self) -> None:
        self._samples: dict[str, dict[int, WorkerSample]] = {}

    def hear(self, event: messages.Message | Stored | Order, now_ms: int) -> None:
        if isinstance(event, messages.Sampled):
            self._samples.setdefault(event.job, {})[event.subtask] = event.sample

    def report(self, job: str, now_ms: int) -> JobReport | None:
        return JobReport(job, list(self._samples[job].values())) if job in self._samples else None
