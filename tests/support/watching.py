"""Running SQL on the in-process cluster, on a fast clock, to see what the user is told."""

import sys
from dataclasses import dataclass

from tailrace.client.session import Session
from tailrace.common import connectors, messages
from tailrace.common.errors import Script
from tailrace.common.observations import JobReport
from tailrace.common.values import to_rows
from tailrace.jobmanager.sql import parse_script
from tests.support import simulation  # noqa: F401  It adds the tests' connectors.
from tests.support.in_process import InProcessJob, run_jobs_in_process

connectors.connector("topic")
TOPICS = sys.modules["tailrace.common.connectors.topic"].TOPICS
NOON = 1_767_268_800_000
"""2026-01-01 12:00:00 UTC."""


@dataclass
class Watched:
    job: InProcessJob
    report: JobReport
    """From just before an endless job was stopped, or else from after the end."""

    @property
    def told(self):
        return [message.text for message in self.job.heard if isinstance(message, messages.Notice)]

    @property
    def kinds(self):
        return [finding.kind for finding in self.report.findings]

    def vertex(self, name):
        return next(vertex for vertex in self.report.vertices if vertex.name == name)

    def rows(self):
        types = self.job.roots[-1].types
        return sorted(tuple(row) for batch in self.job.batches for row in to_rows(batch, types))


def report_of(job):
    job.send(messages.Describe(job.id))
    job.deliver()
    return next(each.report for each in reversed(job.heard) if isinstance(each, messages.Described))


def watch(monkeypatch, program, seconds=None, config=None, each_round=lambda job: None, block_bytes=1 << 20):
    """`program` is SQL, or a function that submits a job. An endless one is stopped after so many `seconds`."""
    reports, began = [], []

    def between_rounds(job):
        each_round(job)
        began[:] = began or [job.now_ms]
        job.now_ms += 124 if seconds else 0
        if seconds and not reports and job.now_ms - began[0] >= 1000 * seconds:
            reports.append(report_of(job))
            job.take_checkpoint(then="stop")

    with monkeypatch.context() as patches:
        jobs = run_jobs_in_process(patches, between_rounds, block_bytes)
        if callable(program):
            program()
        else:
            session = Session({"parallelism.default": "2", "table.local-time-zone": "UTC", **(config or {})})
            for statement in parse_script(Script("job.sql", program)):
                session.execute(statement)
    jobs[-1].wait()
    return Watched(jobs[-1], reports[0] if reports else report_of(jobs[-1]))
