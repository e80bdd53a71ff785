"""The small tables that catalog statements answer with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.plan.node import Field
from tailrace.common.values import from_python
from tailrace.jobmanager.binder.scope import Binder, Handlers


class Listing(NamedTuple):
    fields: Sequence[Field]
    rows: Sequence[Sequence[Any]]

    @staticmethod
    def of_text(name: str, values: Iterable[str]) -> Listing:
        return Listing([Field(name, t.STRING)], [[value] for value in values])

    def batch(self) -> Batch:
        columns = [
            from_python([row[index] for row in self.rows], field.type) for index, field in enumerate(self.fields)
        ]
        return Batch(columns, len(self.rows))


DONE = Listing.of_text("result", ["OK"])

runs_statement: Handlers[Binder, Listing | None] = Handlers()
