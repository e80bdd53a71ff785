"""What clients are told about jobs, also for a while after they have ended."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from tailrace.common import config as settings
from tailrace.common import messages
from tailrace.jobmanager.scheduler.execution import Execution, Phase

ENDED_JOBS_KEPT = 100


class Past(msgspec.Struct, frozen=True):
    status: messages.JobStatus
    ended: messages.Ended


class History:
    def __init__(self) -> None:
        self.past: dict[str, Past] = {}

    def end(self, job: Execution, now_ms: int) -> None:
        assert job.ended is not None
        self.add(Past(as_ended(self.status(job), job.ended, now_ms), job.ended))

    def add(self, past: Past) -> None:
        self.past[past.ended.job] = past
        if len(self.past) > ENDED_JOBS_KEPT:
            del self.past[next(iter(self.past))]

    def listing(self, running: Iterable[Execution], others: Iterable[messages.JobStatus]) -> messages.Jobs:
        statuses = [*(past.status for past in self.past.values()), *map(self.status, running), *others]
        return messages.Jobs(sorted(statuses, key=lambda status: status.started_ms))

    def status(self, job: Execution) -> messages.JobStatus:
        waits = job.phase is Phase.WAITING and job.demand.shortage
        return messages.JobStatus(
            job.job,
            settings.JOB_NAME.read(job.graph.config),
            job.phase.name,
            job.graph.parallelism,
            job.attempt,
            job.checkpoints.completed,
            job.folder,
            job.submitted_ms,
            detail=f"It waits for {job.demand.shortage}." if waits else "",
        )


def as_ended(status: messages.JobStatus, ended: messages.Ended, now_ms: int) -> messages.JobStatus:
    return msgspec.structs.replace(
        status, phase=ended.outcome.upper(), folder=ended.resume_from, ended_ms=now_ms, detail=ended.error
    )
