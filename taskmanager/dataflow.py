"""One worker's slice of a job: a task for each vertex, the channels between them, and whose turn it is."""

from __future__ import annotations

import functools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tailrace.common.batch import END_OF_TIME
from tailrace.common.config import KEY_GROUPS
from tailrace.common.connectors import Subtask
from tailrace.common.jobgraph import Edge
from tailrace.common.messages import Deploy
from tailrace.taskmanager.elements import Barrier, EndOfInput
from tailrace.taskmanager.exchange.channels import Inbox, LocalChannel, Outbox
from tailrace.taskmanager.exchange.record_routing import RecordRoute
from tailrace.taskmanager.exchange.routing import Route
from tailrace.taskmanager.exchange.wire import Link
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.tasks.base import Task
from tailrace.taskmanager.tasks.operator import OperatorTask
from tailrace.taskmanager.tasks.source import SourceTask

EDGE_CREDIT_BYTES = 32 << 20
"""What one subtask may have in flight over all the channels of an edge."""
_ROUND_S = 0.05
_TURNS_EVERY_S = 1.0


class Dataflow:
    def __init__(
        self,
        deploy: Deploy,
        links: Mapping[int, Link],
        worker: Subtask,
        on_barrier: Callable[[Task, Barrier], None],
    ) -> None:
        """`worker` has what the subtasks of all vertices share."""
        self.tasks: list[Task] = []
        self.sources: dict[int, SourceTask] = {}
        self.operators: dict[int, OperatorTask] = {}
        self.paused = False
        self._deploy = deploy
        self._links = links
        self._now_ms = worker.now_ms
        self._in_turns = True
        self._turns_at = time.monotonic() + _TURNS_EVERY_S
        self._awake: set[int] = set()
        self._shuffles_before: list[int] = []
        self._pace_groups: dict[int, list[SourceTask]] = defaultdict(list)
        graph = deploy.graph
        for number, vertex in enumerate(graph.vertices):
            subtask = replace(worker, vertex=number, parallelism=self._width(number), counters=Counter())
            context = Context(vertex, graph.config, subtask)
            depths = (self._shuffles_before[edge.source] + (edge.keys is not None) for edge in vertex.inputs)
            self._shuffles_before.append(max(depths, default=0))
            if vertex.inputs:
                task = self.operators[number] = OperatorTask(context, on_barrier)
                channels = [each for side, edge in enumerate(vertex.inputs) for each in self._wire(number, side, edge)]
                silent = [channel for channel, (_, is_silent) in enumerate(channels) if is_silent]
                task.connect([inbox for inbox, _ in channels], silent)
                self.tasks.append(task)
            else:
                self.sources[number] = SourceTask(context, on_barrier)
                self.tasks.append(self.sources[number])

    def start(self, splits: Mapping[int, Sequence[Any]]) -> None:
        subtask = self._deploy.subtask
        for number, task in self.operators.items():
            if subtask >= self._width(number):
                task.emit(EndOfInput())
        for number, source in self.sources.items():
            source.start(splits.get(number, ()))
        self._in_turns = not (self._deploy.graph.bounded and all(source.size for source in self.sources.values()))
        for source in sorted(self.sources.values(), key=lambda source: source.size):
            self._pace_groups[source.context.vertex.pace_group].append(source)

    def run_round(self) -> int:
        """Read one batch and push it as far as it goes. Returns when there will be work again, unless a frame comes."""
        for link in self._links.values():
            link.admit()
        now_ms = self._now_ms()
        self._awake.update(number for number, task in self.operators.items() if task.wake_at_ms() <= now_ms)
        if source := None if self.paused else self._next_source(now_ms):
            source.step(now_ms)
            source.busy_ms += self._now_ms() - now_ms

        deadline, worked = time.monotonic() + _ROUND_S, source is not None
        while time.monotonic() < deadline and (number := self._next_operator()) is not None:
            worked = True
            self._step(number)
        if time.monotonic() >= max(deadline, self._turns_at):
            self._give_all_a_turn()
        if worked:
            return now_ms
        alarms = [task.wake_at_ms() for task in self.operators.values()]
        alarms += [source.ready_at_ms() for source in self.sources.values()]
        return min((alarm for alarm in alarms if alarm > now_ms), default=END_OF_TIME)

    def _step(self, number: int) -> None:
        task, began_ms = self.operators[number], self._now_ms()
        if not task.step():
            self._awake.discard(number)
        task.busy_ms += self._now_ms() - began_ms

    def _give_all_a_turn(self) -> None:
        """Otherwise a slow task that always has work would keep all after the next shuffle from running."""
        for number, task in self.operators.items():
            if number in self._awake and task.has_credit():
                self._step(number)
        self._turns_at = time.monotonic() + _TURNS_EVERY_S

    def _next_source(self, now_ms: int) -> SourceTask | None:
        """Within a group, the source that is furthest behind goes first, which keeps state small. Groups take turns,
        but if all sizes are known the smallest goes first: once one input of a join ends, the other is not stored."""
        for group, sources in self._pace_groups.items():
            ready = [source for source in sources if source.ready_at_ms() <= now_ms]
            if ready and (behind := min(ready, key=lambda source: source.watermark)).has_credit():
                if self._in_turns:
                    self._pace_groups[group] = self._pace_groups.pop(group)
                return behind
        return None

    def _next_operator(self) -> int | None:
        """Between two shuffles, the task nearest the sinks goes first, so a batch stays in the cache and queues stay
        short. Tasks after a shuffle wait for those before it, so that they can merge what arrives."""
        runnable = (number for number in self._awake if self.operators[number].has_credit())
        return min(runnable, key=lambda number: (self._shuffles_before[number], -number), default=None)

    def _width(self, vertex: int) -> int:
        """How many of a vertex's subtasks get rows."""
        return self._deploy.graph.vertices[vertex].parallelism or self._deploy.graph.parallelism

    def _wire(self, number: int, side: int, edge: Edge) -> list[tuple[Inbox, bool]]:
        """Connect an edge to its sender in this worker. Returns the receiving ends, and whether each gets no rows."""
        graph, notify = self._deploy.graph, functools.partial(self._awake.add, number)
        peers: Sequence[int] = range(graph.parallelism)
        if edge.keys is None:  # Rows go to the first of the peers, and signals to all.
            others = peers if self.operators[number].operator.bounds_watermark else ()
            peers = [self._deploy.subtask, *(peer for peer in others if peer != self._deploy.subtask)]
        credit = EDGE_CREDIT_BYTES // len(peers)
        inboxes: list[Inbox] = []
        outboxes: list[Outbox] = []
        for peer in peers:
            if peer == self._deploy.subtask:
                outboxes.append(channel := LocalChannel(credit, side, notify))
                inboxes.append(channel.inbox)
            else:
                outboxes.append(self._links[peer].outbox((number, side), credit))
                inboxes.append(self._links[peer].inbox((number, side), credit, notify))
        if edge.inlet:
            route: Route = RecordRoute(outboxes, edge.inlet, self._width(number), graph.config)
        else:
            route = Route(outboxes, edge, KEY_GROUPS.read(graph.config))
        self.tasks[edge.source].routes.append(route)
        return [(inbox, peer >= self._width(edge.source)) for inbox, peer in zip(inboxes, peers, strict=True)]
