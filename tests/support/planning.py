"""A session that takes every statement as far as the job graph, and runs nothing."""

from tailrace.client.session import Session
from tailrace.common import messages
from tailrace.common.errors import Script
from tailrace.common.jobgraph import flatten
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.sql import parse_script


class PlanningSession(Session):
    graph = None
    """Of the last job."""

    def submit(self, roots):
        config = self.binder().config
        messages.decode(messages.encode(messages.Submit("job", flatten(roots), dict(config))))
        self.graph = compile_job(roots, config)

    def run(self, script):
        for statement in parse_script(Script("<sql>", script)):
            self.execute(statement)
        return self.graph
