"""What workers measure of a running job, and what the job manager makes of it."""

from __future__ import annotations

import msgspec


class TaskSample(msgspec.Struct, frozen=True):
    rows_in: int
    rows_out: int


class WorkerSample(msgspec.Struct, frozen=True):
    tasks: list[TaskSample]
    """For each vertex."""


class JobReport(msgspec.Struct, frozen=True):
    job: str
    samples: list[WorkerSample]
