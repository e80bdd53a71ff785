"""Top-N over counts and extremes, whose rows can only move up."""

from __future__ import annotations

from msgspec.structs import replace

from tailrace.common.expressions import TRUE, Column
from tailrace.common.plan.aggregation import GroupAggregate
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.ranking import TopN
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.sorting import SortKey, calcs_above
from tailrace.jobmanager.planner.changelog import derive_traits


def with_rising_rows(op: TopN, source: Node) -> TopN:
    """`op` with an `identity`, if its input is an aggregate whose updates never make a row sort later."""
    steps, groups = calcs_above(source)
    if not isinstance(aggregate := groups.op, GroupAggregate) or aggregate.ttl_ms or not op.order.keys:
        return op
    origins = {column: column for column in range(len(groups.fields))}
    for step in steps:
        assert isinstance(step.op, Calc)
        if step.op.condition != TRUE:
            return op
        passed = ((at, each.index) for at, each in enumerate(step.op.outputs) if isinstance(each, Column))
        origins = {at: origins[index] for at, index in passed if index in origins}

    fixed = {column: origin for column, origin in origins.items() if origin < len(aggregate.keys)}
    moving = [key for key in op.order.keys if key.column not in fixed]
    traits = derive_traits(inputs_first([groups]))[groups]
    if (
        traits.updates
        and not traits.deletes
        and len(set(fixed.values())) == len(aggregate.keys)
        and fixed.keys() >= set(op.partition)
        and all(key.column in origins and _only_improves(aggregate, origins[key.column], key) for key in moving)
    ):
        return replace(op, identity=tuple(fixed))
    return op


def _only_improves(aggregate: GroupAggregate, column: int, key: SortKey) -> bool:
    result = aggregate.aggregation.results[column - len(aggregate.keys)]
    if not isinstance(result, Column):
        return False
    accumulator = aggregate.aggregation.accumulations[result.index].accumulator
    if accumulator == "count":
        return key.descending
    # An extreme is NULL until it has seen a value.
    return key.nulls_last and accumulator == ("max" if key.descending else "min")
