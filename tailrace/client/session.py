"""Running statements. The Table API and the command line both go through here."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tailrace.client import notebook
from tailrace.client.job import Job
from tailrace.client.launcher import LAUNCHER
from tailrace.common import config as settings
from tailrace.common import nesting
from tailrace.common.batch import Batch
from tailrace.common.datatypes import BIGINT
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.tables import Collect, Write
from tailrace.jobmanager.binder import Binder, Catalog
from tailrace.jobmanager.binder.batch_windows import BatchBinder
from tailrace.jobmanager.binder.catalog import CATALOG_NAME
from tailrace.jobmanager.binder.inserts import bind_insert
from tailrace.jobmanager.binder.scope import binds_query
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.planner.batch_mode import as_batch
from tailrace.jobmanager.planner.explain import explain
from tailrace.jobmanager.planner.graph import is_query
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements import DONE, Listing, create_table_as, run_statement


@dataclass(frozen=True)
class Outcome:
    """What a statement gave: a listing, the job of a query, or that of an INSERT with the listing to show after it."""

    fields: Sequence[Field]
    listing: Listing | None = None
    job: Job | None = None
    ahead: deque[Batch] = field(default_factory=deque)
    """Results that were taken from the job only to be looked at."""

    @staticmethod
    def of(listing: Listing) -> Outcome:
        return Outcome(listing.fields, listing)

    @property
    def is_query(self) -> bool:
        return self.listing is None

    @property
    def updates(self) -> bool:
        return self.is_query and self.job is not None and self.job.updates

    def batches(self) -> Iterator[Batch]:
        while self.ahead:
            yield self.ahead.popleft()
        if self.job:
            yield from self.job.results()
        if self.listing:
            yield self.listing.batch()


class Session:
    def __init__(self, config: dict[str, str] | None = None) -> None:
        """The `config` is shared, not copied."""
        self.catalog = Catalog()
        self.config = {} if config is None else config
        self.config.update(LAUNCHER.defaults | self.config)

    @property
    def in_batch_mode(self) -> bool:
        return settings.RUNTIME_MODE.read(self.config) == "batch"

    def binder(self) -> Binder:
        nesting.make_room()
        for name in self.config.keys() & settings.OPTIONS.keys():
            settings.OPTIONS[name].read(self.config)
        # What would differ on another machine is settled here.
        local = {
            settings.TIME_ZONE.name: settings.TIME_ZONE.default.name,
            settings.PARALLELISM.name: str(settings.PARALLELISM.default),
            settings.PARALLELISM_IS_DEFAULT.name: str(settings.PARALLELISM.name not in self.config),
            settings.WORKING_FOLDER.name: os.getcwd(),
        }
        if self.in_batch_mode:
            return BatchBinder(self.catalog, local | self.config | {settings.STATE_TTL.name: "0"})
        return Binder(self.catalog, local | self.config)

    def execute(self, statement: Syntax) -> Outcome:
        """Returns as soon as any job has been accepted."""
        if statement.kind in binds_query.by_key:
            return self.collect(self.binder().query(statement))
        if statement.kind in ("insert", "statement_set"):
            return self.write(self.plan(statement))
        if statement.kind == "explain":
            return Outcome.of(Listing.of_text("result", [self.explain(self.plan(statement.children[-1]))]))
        if _fills_new_table(statement):
            with create_table_as(self.binder(), statement) as roots:
                return self.write(roots) if roots else Outcome.of(DONE)
        listing = run_statement(self.binder, self.config, statement)
        if statement.kind == "reset":  # As in Flink, back to what the command line gave.
            self.config.update(LAUNCHER.defaults | self.config)
        return Outcome.of(listing)

    def rehearse(self, statement: Syntax) -> Sequence[Node]:
        """Change the catalog and the configuration as `execute` does, but only plan any job. Returns its roots."""
        if _fills_new_table(statement):
            with create_table_as(self.binder(), statement) as roots:
                return roots and self._compiled(roots)
        if starts_job(statement):
            return self._compiled(self.plan(statement))
        self.execute(statement)
        return []

    def plan(self, statement: Syntax) -> list[Node]:
        binder = self.binder()
        if statement.kind in binds_query.by_key:
            return [collected(binder.query(statement))]
        return [
            bind_insert(binder, each)
            for each in (statement.children if statement.kind == "statement_set" else [statement])
        ]

    def collect(self, query: Node) -> Outcome:
        return Outcome(query.fields, job=self.submit([collected(query)]))

    def write(self, roots: Sequence[Node]) -> Outcome:
        """As in Flink, the number of rows that each table got is given as -1."""
        names = [root.op.table.name for root in roots if isinstance(root.op, Write)]
        fields = [Field(f"{CATALOG_NAME}.{self.catalog.current_database}.{name}", BIGINT) for name in names]
        return Outcome(fields, Listing(fields, [[-1] * len(fields)]), self.submit(roots))

    def submit(self, roots: Sequence[Node]) -> Job:
        config = self.binder().config
        name = settings.JOB_NAME.read(config) or _name_of_job(roots)
        job = LAUNCHER.launch(self._in_mode(roots), {**config, settings.JOB_NAME.name: name})
        notebook.stop_with_cell(job)
        return job

    def explain(self, roots: Sequence[Node]) -> str:
        return explain(self._in_mode(roots))

    def _compiled(self, roots: Sequence[Node]) -> Sequence[Node]:
        compile_job(self._in_mode(roots), self.binder().config)
        return roots

    def _in_mode(self, roots: Sequence[Node]) -> Sequence[Node]:
        return as_batch(roots) if self.in_batch_mode else roots


def starts_job(statement: Syntax) -> bool:
    return statement.kind in (*binds_query.by_key, "insert", "statement_set") or _fills_new_table(statement)


def _fills_new_table(statement: Syntax) -> bool:
    return statement.kind == "create_table" and bool(origin := statement.children[-1]) and origin.kind != "like_table"


def _name_of_job(roots: Sequence[Node]) -> str:
    tables = [root.op.table.name for root in roots if isinstance(root.op, Write)]
    return f"insert-into_{','.join(tables)}" if tables else "collect" if is_query(roots) else ""


def collected(query: Node) -> Node:
    return Node(Collect(), (query,), query.fields)
