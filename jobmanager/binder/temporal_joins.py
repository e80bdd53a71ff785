"""JOIN table FOR SYSTEM_TIME AS OF time."""

from __future__ import annotations

from collections.abc import Mapping

from tailrace.common.expressions import Column, Expr, columns_in
from tailrace.common.plan.join_ops import JoinKind, TemporalJoin
from tailrace.common.plan.joins import planned
from tailrace.common.plan.node import Node, Time, Traits, inputs_first
from tailrace.common.plan.rowwise import Calc, field_of
from tailrace.common.plan.tables import Collect, Scan
from tailrace.jobmanager.binder.lookup_joins import lookup_join
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_relation
from tailrace.jobmanager.binder.windows import time_attribute
from tailrace.jobmanager.planner import optimise
from tailrace.jobmanager.planner.changelog import derive_traits
from tailrace.jobmanager.sql import Syntax

_USAGE = "Write it as: FROM orders JOIN rates FOR SYSTEM_TIME AS OF orders.time_attribute ON ..."


@binds_relation("as_of")
def _outside_a_join(binder: Binder, syntax: Syntax) -> Scope:
    raise syntax.error("FOR SYSTEM_TIME AS OF is supported only on the right side of a join.", _USAGE)


def temporal_join(left: Scope, versions: Scope, kind: JoinKind, condition: Expr, as_of: Syntax, at: str) -> Node:
    table, moment = as_of.children
    right, name = versions.node, table.children[0].texts[-1]
    if kind not in ("inner", "left"):
        raise as_of.error(f"A temporal join cannot be a {kind.upper()} JOIN.", "Use JOIN or LEFT JOIN.")
    if field_of(left.bind(moment), "", left.node.fields).time is Time.PROCTIME:
        return lookup_join(left, versions, kind == "left", condition, table, at)
    time = time_attribute(left, moment, "FOR SYSTEM_TIME AS OF").index
    key = _primary_key(right, name, table)
    since = next((index for index, field in enumerate(right.fields) if field.time is Time.ROWTIME), None)
    if since is None:
        raise table.error(
            f"A temporal join needs the row time of each version, but `{name}` has no event-time attribute.",
            "Declare a WATERMARK in its table.",
        )
    if (own := left.node.types[time]).kind is not (other := right.types[since]).kind:
        raise moment.error(
            f"A temporal join needs rowtime attributes of one type, but this is {own.bare()} "
            f"and that of `{name}` is {other.bare()}.",
            "Declare both as TIMESTAMP, or both as TIMESTAMP_LTZ.",
        )
    outputs = tuple(range(len(left.node.fields) + len(right.fields)))
    return planned(TemporalJoin(kind, (), condition, outputs, (time, since), key), left.node, right, at)


def _primary_key(versions: Node, name: str, table: Syntax) -> tuple[int, ...]:
    """A view shows its key only once it is planned: that is when a filter on ROW_NUMBER becomes a deduplication."""
    (root,) = optimise([Node(Collect(), (versions,), versions.fields)])
    traits = derive_traits(inputs_first([root]))
    keys = _keys(root.inputs[0], traits, table)
    if not keys:
        raise table.error(
            f"A temporal join needs a versioned table, but `{name}` has no primary key.",
            "Declare a PRIMARY KEY, or join a view that keeps each key's latest row with ROW_NUMBER.",
        )
    return min((tuple(sorted(key)) for key in keys), key=lambda key: (len(key), key))


def _keys(node: Node, traits: Mapping[Node, Traits], table: Syntax) -> frozenset[frozenset[int]]:
    """Here the declared key counts for an append-only table too, whose rows are then the versions."""
    if isinstance(op := node.op, Scan):
        place = {op.reads[each.index]: index for index, each in enumerate(op.outputs) if isinstance(each, Column)}
        declared = op.table.primary_key
        whole = declared and set(declared) <= place.keys()
        return frozenset([frozenset(place[column] for column in declared)] if whole else [])
    if not isinstance(op, Calc):
        return traits[node].keys
    (source,) = node.inputs
    below = traits[source]._replace(keys=_keys(source, traits, table))
    if below.changing and below.keys and not any(columns_in(op.condition) <= key for key in below.keys):
        raise table.error(
            "A filter on the versions of a temporal join would leave an old version in force.",
            "Move it into the join's ON condition.",
        )
    return op.traits(node, [below]).keys
