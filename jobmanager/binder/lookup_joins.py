"""JOIN table FOR SYSTEM_TIME AS OF a processing time."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

from tailrace.common import options
from tailrace.common.config import STATE_TTL
from tailrace.common.connectors import source_of
from tailrace.common.connectors._lookup import LookupSource
from tailrace.common.errors import located
from tailrace.common.expressions import TRUE, Expr, conjunction, substitute
from tailrace.common.options import Option
from tailrace.common.plan.lookups import LookupJoin, Retry
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.tables import Scan
from tailrace.jobmanager.binder.scope import Scope
from tailrace.jobmanager.sql import Syntax

_RETRY: list[Option[Any]] = [
    Option("retry-predicate", options.one_of("lookup_miss"), "", ""),
    Option("retry-strategy", options.one_of("fixed_delay"), "", ""),
    Option("max-attempts", options.integer(0), 0, ""),
    Option("fixed-delay", options.duration_ms, 0, ""),
]


def lookup_join(left: Scope, looked_up: Scope, pads: bool, condition: Expr, table: Syntax, at: str) -> Node:
    config, right, names = (
        left.binder.config,
        looked_up.node,
        {name.table[-1] for name in looked_up.names if name.table},
    )
    rows, source = Calc(tuple(right.columns())), right
    while isinstance(source.op, Calc):  # A view may filter the table, and compute columns.
        rows, (source,) = _after(source.op, rows), source.inputs
    if not isinstance(scan := source.op, Scan) or not isinstance(source_of(scan.table, config), LookupSource):
        raise table.error(
            "FOR SYSTEM_TIME AS OF a processing time is a lookup join, "
            f"but `{table.children[0].texts[-1]}` cannot look rows up by key.",
            "That takes a table with 'connector' = 'jdbc'. Else use an event-time attribute, or a regular join.",
        )
    fields = (
        *left.node.fields,
        *(Field(field.name, field.type.or_null() if pads else field.type) for field in right.fields),
    )
    reads, outputs = tuple(map(int, scan.reads)), tuple(range(len(fields)))
    op = LookupJoin(
        scan.table,
        reads,
        _after(Calc(scan.outputs), rows),
        pads,
        (),
        TRUE,
        outputs,
        ttl_ms=STATE_TTL.read(config),
        retry=_retry(left.binder.hints, {*names, table.children[0].texts[-1]}),
    )
    return Node(op.with_terms([condition], len(left.node.fields)), (left.node,), fields, at)


def _retry(hints: Sequence[Syntax], names: Set[str]) -> Retry | None:
    """The rest of a LOOKUP hint chooses among ways to run the join, of which there is only one here."""
    for hint in (each for each in hints if each.children[0].text.upper() == "LOOKUP"):
        pairs = (argument.children for argument in hint.children[1:])
        settings = {key.text: value.text for key, value in pairs if value}
        if settings.get("table", "").rpartition(".")[2] in names and (
            given := [each for each in _RETRY if each.name in settings]
        ):
            if len(given) < len(_RETRY):
                raise hint.error(f"To retry, a LOOKUP hint needs all of: {', '.join(each.name for each in _RETRY)}.")
            with located(hint.at):
                _, _, times, delay_ms = (option.read(settings) for option in _RETRY)
            return Retry(times, delay_ms)
    return None


def _after(lower: Calc, upper: Calc) -> Calc:
    condition = conjunction([lower.condition, substitute(upper.condition, lower.outputs)])
    return Calc(tuple(substitute(output, lower.outputs) for output in upper.outputs), condition)
