"""The steps that an environment has been given, and their way to the cluster."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tailrace.client.job import Job
from tailrace.client.session import Session
from tailrace.common.config import JOB_NAME
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Node
from tailrace.common.plan.streams import StreamOp, StreamSink
from tailrace.common.typeinfo import ANY, TypeInformation, checked
from tailrace.common.user_code import ship
from tailrace.datastream.steps import Lowering, Outlet, Step


class Program:
    def __init__(self) -> None:
        self.session = Session()
        self._numbers = itertools.count()
        self._unread: dict[Step, None] = {}
        """As in Flink, a function runs even if nothing reads its results."""
        self._sinks: list[Callable[[Lowering], Node]] = []

    def step(
        self,
        kind: type[StreamOp],
        name: str,
        inputs: Sequence[Outlet],
        function: object = None,
        result_type: TypeInformation | None = None,
        stays: bool = False,
        **details: Any,
    ) -> Step:
        """The function is pickled now, so what becomes of it later makes no difference."""
        code = ship((function, checked(result_type or ANY)), name)
        op = kind(code=code, name=name, number=next(self._numbers), **details)
        for outlet in inputs:
            self.run_only_if_read(outlet.step)
        step = Step(op, inputs, stays=stays, unordered=all(outlet.step.unordered for outlet in inputs))
        if inputs:
            self._unread[step] = None
        return step

    def end_at(self, step: Step, sink: Callable[[Node], Node] = lambda node: node) -> None:
        """Have the next job run `step` as a sink, or feed it into the node that `sink` makes."""
        self.run_only_if_read(step)
        self._sinks.append(lambda lowering: sink(lowering.node(step)))

    def add_root(self, root: Node) -> None:
        self._sinks.append(lambda _: root)

    def run_only_if_read(self, step: Step) -> None:
        self._unread.pop(step, None)

    def node_for_table(self, step: Step) -> Node:
        """The step leaves the program, and runs in the jobs of whatever uses the node."""
        self.run_only_if_read(step)
        return Lowering(self.session.config).node(step)

    def roots(self) -> list[Node]:
        drop = StreamSink(code=ship((None, ANY), "Discard"), name="Discard")
        lowering = Lowering(self.session.config)
        roots = [lowering.node(Step(drop, [Outlet(step)], stays=True)) for step in self._unread]
        roots += [sink(lowering) for sink in self._sinks]
        if not roots:
            raise SqlError("There is nothing to execute.", "Add a step or a sink first, such as stream.print().")
        return roots

    def submit(self, job_name: str | None) -> Job:
        """Run all that has been added since the last job."""
        config, before = self.session.config, dict(self.session.config)
        try:
            roots = self.roots()
            config.update({JOB_NAME.name: job_name} if job_name else {})
            sys.stdout.flush()  # Workers print to the same place.
            return self.session.submit(roots)
        finally:
            self._unread, self._sinks = {}, []
            config.clear()
            config.update(before)
