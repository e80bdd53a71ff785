"""A handle on a job that runs, under PyFlink's names."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from tailrace.common.errors import JobError
from tailrace.common.messages import Ended

_Result = TypeVar("_Result")


class SubmittedJob(Protocol):
    id: str
    ended: Ended | None
    seconds: float

    def wait(self, timeout_s: float | None = None) -> None: ...

    def cancel(self) -> None: ...

    def take_checkpoint(self, directory: str | None, stop: bool = False, drain: bool = False) -> str: ...


class JobStatus(enum.Enum):
    CREATED, RUNNING, FAILING, FAILED, CANCELLING, CANCELED, FINISHED, RESTARTING, SUSPENDED, RECONCILING = range(10)

    def is_globally_terminal_state(self) -> bool:
        return self.name in ("FAILED", "CANCELED", "FINISHED")

    def is_terminal_state(self) -> bool:
        return self.is_globally_terminal_state() or self.name == "SUSPENDED"


class JobID(str):
    pass


class CompletableFuture(Generic[_Result]):
    def __init__(self, wait: Callable[[], _Result], is_done: Callable[[], bool] = lambda: True) -> None:
        self._wait = wait
        self._is_done = is_done

    def result(self) -> _Result:
        return self._wait()

    def done(self) -> bool:
        return self._is_done()

    def exception(self) -> JobError | None:
        try:
            self._wait()
        except JobError as error:
            return error
        return None

    def cancel(self) -> bool:
        """A wait cannot be called off. `JobClient.cancel` stops the job."""
        return False

    def cancelled(self) -> bool:
        return False


@dataclass(frozen=True)
class JobExecutionResult:
    _job_id: JobID
    _runtime_ms: int
    _counters: dict[str, int]

    def get_job_id(self) -> JobID:
        return self._job_id

    def get_net_runtime(self) -> int:
        """In milliseconds."""
        return self._runtime_ms

    def get_accumulator_result(self, accumulator_name: str) -> int | None:
        return self._counters.get(accumulator_name)

    def get_all_accumulator_results(self) -> dict[str, int]:
        """The job's counters, summed over its subtasks: the user's own, and "late rows dropped"."""
        return dict(self._counters)

    def __str__(self) -> str:
        return (
            f"Program execution finished\nJob with JobID {self._job_id} has finished.\n"
            f"Job Runtime: {self._runtime_ms} ms\n"
        )


class JobClient:
    def __init__(self, job: SubmittedJob) -> None:
        self._job = job

    def get_job_id(self) -> JobID:
        return JobID(self._job.id)

    def get_job_status(self) -> CompletableFuture[JobStatus]:
        names = {"finished": "FINISHED", "stopped": "FINISHED", "cancelled": "CANCELED", "failed": "FAILED"}
        status = JobStatus[names[self._job.ended.outcome] if self._job.ended else "RUNNING"]
        return CompletableFuture(lambda: status)

    def cancel(self) -> CompletableFuture[None]:
        self._job.cancel()
        return CompletableFuture(lambda: None)

    def trigger_savepoint(self, savepoint_directory: str | None = None) -> CompletableFuture[str]:
        """Its result is the savepoint's path."""
        path = self._job.take_checkpoint(savepoint_directory)
        return CompletableFuture(lambda: path)

    def stop_with_savepoint(
        self, advance_to_end_of_event_time: bool, savepoint_directory: str | None = None
    ) -> CompletableFuture[str]:
        path = self._job.take_checkpoint(savepoint_directory, stop=True, drain=advance_to_end_of_event_time)
        self._job.wait()
        return CompletableFuture(lambda: path)

    def get_job_execution_result(self) -> CompletableFuture[JobExecutionResult]:
        """Its `result` waits for the job, and raises JobError if that failed or was cancelled."""
        return CompletableFuture(self._result, self._has_ended)

    def get_accumulators(self) -> CompletableFuture[dict[str, int]]:
        """The counters are known when the job has ended."""
        return CompletableFuture(lambda: self._result().get_all_accumulator_results(), self._has_ended)

    def _has_ended(self) -> bool:
        return self._job.ended is not None

    def _result(self) -> JobExecutionResult:
        self._job.wait()
        if self._job.ended is None:  # It is detached.
            return JobExecutionResult(self.get_job_id(), 0, {})
        if self._job.ended.outcome == "cancelled":
            raise JobError("The job was cancelled.")
        return JobExecutionResult(self.get_job_id(), round(1000 * self._job.seconds), self._job.ended.summary.counters)
