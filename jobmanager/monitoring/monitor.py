"""Finding the job that each event is about."""

from __future__ import annotations

from msgspec.structs import replace

from tailrace.common import messages
from tailrace.common.observations import JobReport
from tailrace.jobmanager.monitoring.job import JobWatch
from tailrace.jobmanager.scheduler.orders import Order, Peer, Send, Stored

ENDED_JOBS_KEPT = 50


class Monitor:
    def __init__(self) -> None:
        self._running: dict[str, JobWatch] = {}
        self._ended: dict[str, tuple[int, JobReport]] = {}
        """When each ended, and its report then."""
        self._submitted: messages.Submit | None = None
        self._jobs_by_worker: dict[Peer, JobWatch] = {}
        self._addresses: dict[str, str] = {}

    def jobs(self) -> list[str]:
        """Those that have not ended, and then the last that have."""
        return [*self._running, *self._ended]

    def report(self, job: str, now_ms: int) -> JobReport | None:
        if job in self._ended:
            ended_ms, report = self._ended[job]
            return _aged(report, now_ms - ended_ms)
        return self._running[job].report(now_ms) if job in self._running else None

    def hear(self, event: messages.Message | Stored | Order, now_ms: int) -> list[messages.Remark]:
        """Returns what the user should be told. Only a worker's report gives rise to that."""
        match event:
            case Send(to, message):
                self._hear_sent(to, message, now_ms)
            case messages.Submit():
                self._submitted = event
            case messages.WorkerReady(name, address):
                self._addresses[name] = address
            case messages.WorkerDied(name, cause):
                address = self._addresses.pop(name, "")
                for watch in self._running.values():
                    watch.lose(address, cause, now_ms)
            case messages.Report() if event.job in self._running:
                return self._running[event.job].hear_worker(event, now_ms)
            case Stored() if event.job in self._running:
                self._running[event.job].checkpoints.stored(event, now_ms)
        return []

    def _hear_sent(self, to: Peer, message: messages.Message, now_ms: int) -> None:
        match message:
            case messages.Accepted():  # It answers the latest Submit, though perhaps with the id of an earlier run.
                self._watch(message.job, now_ms).take_name(self._submitted.config if self._submitted else {})
                self._submitted = None
            case messages.Deploy():
                self._jobs_by_worker[to] = watch = self._watch(message.job, now_ms)
                watch.deploy(message, now_ms)
            case messages.Start() if to in self._jobs_by_worker:
                self._jobs_by_worker[to].start(now_ms)
            case messages.InjectBarrier() if to in self._jobs_by_worker:
                self._jobs_by_worker[to].checkpoints.begin(message, now_ms)
            case messages.Release() if to in self._jobs_by_worker:
                self._jobs_by_worker.pop(to).release(now_ms)
            case messages.Ended() if message.job in self._running:
                watch = self._running.pop(message.job)
                watch.end(message, now_ms)
                self._ended[message.job] = now_ms, watch.report(now_ms)
                self._ended = dict(list(self._ended.items())[-ENDED_JOBS_KEPT:])
                self._jobs_by_worker = {peer: each for peer, each in self._jobs_by_worker.items() if each is not watch}

    def _watch(self, job: str, now_ms: int) -> JobWatch:
        if job not in self._running:
            self._ended.pop(job, None)
            self._running[job] = JobWatch(job, now_ms)
        return self._running[job]


def _aged(report: JobReport, by_ms: int) -> JobReport:
    recent = [replace(each, age_ms=each.age_ms + by_ms) for each in report.checkpoints.recent]
    errors = [replace(each, age_ms=each.age_ms + by_ms) for each in report.errors]
    return replace(report, checkpoints=replace(report.checkpoints, recent=recent), errors=errors)
