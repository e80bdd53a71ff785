"""Asking the job manager, through its socket like any client, so that no state is shared with the scheduler."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import zmq

from tailrace.common import messages, network
from tailrace.common.network import Line, Network
from tailrace.common.observations import JobReport
from tailrace.jobmanager.web.protocol import Refusal

_ANSWER_TIMEOUT_S = 5.0
_CHECK_EVERY_MS = 200
_Answer = TypeVar("_Answer", bound=messages.Message)


class Call(NamedTuple):
    """One request's connection."""

    line: Line

    def tell(self, message: messages.Message) -> None:
        network.send(self.line.socket, messages.encode(message))

    def ask(self, kind: type[_Answer], question: messages.Message, timeout_s: float = _ANSWER_TIMEOUT_S) -> _Answer:
        self.tell(question)
        deadline = time.monotonic() + timeout_s
        while not self.line.is_broken() and time.monotonic() < deadline:
            ready = self.line.socket.poll(_CHECK_EVERY_MS)
            if ready and isinstance(answer := messages.decode(network.receive(self.line.socket)), kind):
                return answer
        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The job manager does not answer.")

    def jobs(self) -> list[messages.JobStatus]:
        return self.ask(messages.Jobs, messages.ListJobs()).jobs

    def report(self, job: str) -> JobReport | None:
        return self.ask(messages.Described, messages.Describe(job)).report

    def overview(self) -> list[tuple[messages.JobStatus, JobReport | None]]:
        """Only the jobs that have not ended come with their reports."""
        return [(status, None if status.ended_ms else self.report(status.job)) for status in self.jobs()]

    def task_managers(self) -> list[messages.TaskManagerStatus]:
        return self.ask(messages.TaskManagers, messages.ListTaskManagers()).task_managers


class Backend(NamedTuple):
    network: Network
    address: str

    @contextmanager
    def call(self) -> Iterator[Call]:
        with closing(self.network.dial(self.address, zmq.DEALER)) as line:
            yield Call(line)
