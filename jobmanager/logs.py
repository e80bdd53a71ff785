"""The latest lines of each job's log: what happened to it, and what it printed while no client was there to show it."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tailrace.common import messages
from tailrace.common.batch import Batch
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.orders import Send

_MOST_LINES = 10_000
_MOST_CHARACTERS = 1 << 20
_LONGEST_LINE = 10_000
_log = logging.getLogger("tailrace.jobmanager")


@dataclass
class _Log:
    lines: deque[str] = field(default_factory=deque)
    characters: int = 0
    end: int = 0

    def add(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.lines.append(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}...")
            self.characters, self.end = self.characters + len(self.lines[-1]), self.end + 1
        while len(self.lines) > _MOST_LINES or self.characters > _MOST_CHARACTERS:
            self.characters -= len(self.lines.popleft())


class JobLogs:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._logs: dict[str, _Log] = {}
        self._jobs_by_worker: dict[str, str] = {}
        """A worker's last words may arrive after the news of its death."""

    def read(self, request: messages.ReadLog) -> messages.Log:
        log = self._logs.get(request.job, _Log())
        unread = log.end - request.start if 0 <= request.start <= log.end else log.end
        gap = [f"({unread - len(log.lines):,} lines are no longer kept)"] if unread > len(log.lines) else []
        return messages.Log(gap + list(log.lines)[max(len(log.lines) - unread, 0) :], log.end)

    def hear_output(self, output: messages.Output) -> None:
        if log := self._logs.get(self._jobs_by_worker.get(output.worker, "")):
            log.add(output.lines)

    def hear(self, order: Send) -> None:
        match message := order.message:
            case messages.Notice():
                self.note(message.job, message.text)
            case messages.Deploy(subtask=0) if job := self._scheduler.jobs.get(message.job):
                workers = job.crew.workers.values()
                self._jobs_by_worker |= {worker.name: job.job for worker in workers}
                hosts = ", ".join(sorted({worker.task_manager.name for worker in workers}))
                self.note(job.job, f"Running at parallelism {len(workers)} on {hosts}.")
            case messages.Results(printed=True) if not order.to and message.job in self._logs:
                lines = Batch.from_ipc(message.body).columns[0]
                self._logs[message.job].end += max(len(lines) - _MOST_LINES, 0)
                self._logs[message.job].add(lines.tail(_MOST_LINES))
            case messages.Ended(job, outcome, error, summary):
                totals = f"{summary.rows_in:,} rows in, {summary.rows_out:,} rows out"
                totals += "".join(f", {count:,} {what}" for what, count in summary.counters.items())
                self.note(job, f"Job {outcome}: {error or totals + '.'}")
                self._forget_old()

    def note(self, job: str, text: str) -> None:
        _log.info("Job %s: %s", job, text)
        self._logs.setdefault(job, _Log()).add(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z {text}".splitlines())

    def _forget_old(self) -> None:
        known = self._scheduler.jobs.keys() | self._scheduler.history.past.keys()
        self._logs = {job: log for job, log in self._logs.items() if job in known}
        self._jobs_by_worker = {worker: job for worker, job in self._jobs_by_worker.items() if job in known}
