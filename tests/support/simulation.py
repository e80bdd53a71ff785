"""Runs a query's real tasks and operators in this process, with no cluster, on a clock that the test sets."""

import io
import random
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tailrace.client.session import Session
from tailrace.common import connectors
from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask
from tailrace.common.messages import Deploy
from tailrace.common.values import to_rows
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.sql import parse_statement
from tailrace.taskmanager import operators
from tailrace.taskmanager.dataflow import Dataflow
from tailrace.taskmanager.exchange.channels import Outbox
from tailrace.taskmanager.exchange.routing import Route

connectors.__path__.append(str(Path(__file__).with_name("connectors")))
connectors.connector("scripted")
FEEDS = sys.modules["tailrace.common.connectors.scripted"].FEEDS


@dataclass
class Feed:
    """A table: its columns as in CREATE TABLE, and its rows as tuples, or as `Row`s with their kinds."""

    columns: str
    rows: list = field(default_factory=list)
    changes: str = "append"


class Simulation(Outbox):
    """`seed` cuts the input into batches at random; without one, each row is a batch.

    With `restoring`, operators are now and then replaced by new ones, restored from a snapshot.
    """

    def __init__(self, query, tables, seed=None, config=None, restoring=False):
        super().__init__(credit=1)
        self.changes = []
        self.now_ms = 0
        self.random = random.Random(seed)
        self.restoring = restoring
        session = Session()
        session.config |= {"parallelism.default": "1", "table.local-time-zone": "UTC", **(config or {})}
        for name, feed in tables.items():
            if isinstance(feed, str):  # The rest of a CREATE TABLE, for another connector.
                session.execute(parse_statement(f"CREATE TABLE {name} {feed}"))
                continue
            FEEDS[name] = (feed, lambda: 1 if seed is None else self.random.choice([1, 2, 3, 7, 20, 100]))
            session.execute(parse_statement(f"CREATE TABLE {name} ({feed.columns}) WITH ('connector' = 'scripted')"))
        graph = compile_job(session.plan(parse_statement(query)), session.binder().config)
        self.types = graph.vertices[-1].types
        self.dataflow = Dataflow(
            Deploy("job", 0, 0, graph, [""]), {}, Subtask("job", 0, 0, 0, 1, lambda: self.now_ms), lambda *_: None
        )
        self.dataflow.tasks[-1].routes.append(Route([self]))
        self.dataflow.start({number: task.source.splits(1) for number, task in self.dataflow.sources.items()})

    def send(self, element):
        if isinstance(element, Batch):
            self.changes += [(str(row.get_row_kind()), *row) for row in to_rows(element, self.types)]

    def step(self):
        """Read one batch, and return the changes that follow from it."""
        known = len(self.changes)
        self.dataflow.run_round()
        while (number := self.dataflow._next_operator()) is not None:
            if not self.dataflow.operators[number].step():
                self.dataflow._awake.discard(number)
        if self.restoring and self.random.random() < 0.3:
            self.restore()
        return self.changes[known:]

    def run(self):
        """The whole changelog, as tuples such as ("+I", 1, "a")."""
        while not self.dataflow.tasks[-1].ended:
            self.step()
        return self.changes

    def restore(self):
        for task in self.dataflow.operators.values():
            old, task.context = task.context, replace(task.context, states={})
            task.operator = operators.build(task.context)
            for name, state in old.states.items():
                stored = io.BytesIO()
                state.snapshot().write_ipc(stored)
                task.context.states[name].restore(pl.read_ipc(stored.getvalue()))

    def counters(self):
        return sum((task.context.subtask.counters for task in self.dataflow.tasks), Counter())

    def live_keys(self):
        return sum(len(state) for task in self.dataflow.tasks for state in task.context.states.values())


def changelog(query, tables, **options):
    return Simulation(query, tables, **options).run()


def folded(changes):
    """The rows that a changelog leaves, in a fixed order. Fails on the retraction of a row that is not there."""
    rows = {}
    for kind, *values in changes:
        copies = rows.setdefault(repr(values), [])
        if kind.startswith("+"):
            copies.append(tuple(values))
        else:
            assert copies, f"{kind} {values} retracts a row that was never emitted"
            copies.pop()
    return in_order(row for copies in rows.values() for row in copies)


def in_order(rows):
    return sorted(map(tuple, rows), key=repr)


def evaluate(expression, **config):
    """The value of one constant expression."""
    ((_, value),) = changelog(f"SELECT {expression}", {}, config=config)
    return value
