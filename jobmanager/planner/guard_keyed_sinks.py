"""Keep the right final row in a keyed sink when updates can overtake each other, and keep -U rows away from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from tailrace.common.expressions import columns_in
from tailrace.common.functions.registry import is_deterministic
from tailrace.common.plan.keyed_changes import DeleteUpdateBefore, DropUpdateBefore, UpsertMaterialize
from tailrace.common.plan.lookups import LookupJoin
from tailrace.common.plan.node import Node, Op, Traits, inputs_first
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.tables import Write
from tailrace.jobmanager.planner.changelog import derive_traits


def guard_keyed_sinks(roots: Sequence[Node]) -> list[Node]:
    nodes = inputs_first(roots)
    traits = derive_traits(nodes)
    shared = {node for node, uses in Counter(each for node in nodes for each in node.inputs).items() if uses > 1}

    def guarded(root: Node) -> Node:
        if not isinstance(root.op, Write) or root.op.materialize is None:
            return root
        (rows,) = root.inputs
        guard = _guard(root.op, rows, traits, shared)
        return root if guard is None else replace(root, inputs=(Node(guard, (rows,), rows.fields, root.at),))

    return [guarded(root) for root in roots]


def _guard(write: Write, rows: Node, traits: Mapping[Node, Traits], shared: Set[Node]) -> Op | None:
    """The cheapest operation that is enough. The changes of one of `Traits.keys` keep their order."""
    key, known_keys = write.table.primary_key, traits[rows].keys
    if not traits[rows].changing:
        return None
    if write.materialize == "FORCE" or (
        write.materialize == "AUTO" and not any(known <= set(key) for known in known_keys)
    ):
        return UpsertMaterialize(key, write.ttl_ms, tuple(sorted(_unstable_columns(rows) - set(key))))
    if not traits[rows].updates:
        return None
    if frozenset(key) not in known_keys:
        return DeleteUpdateBefore(key)
    origin, others_want_before = rows, rows in shared
    while len(origin.inputs) == 1 and origin.op.shuffle_keys(0) is None and traits[origin.inputs[0]].changing:
        if origin.op.needs_before(0, [traits[origin.inputs[0]]], wanted=False):  # A filter may pass only the -U.
            return DeleteUpdateBefore(key)
        (origin,) = origin.inputs
        others_want_before |= origin in shared
    if len(origin.inputs) > 1 or isinstance(origin.op, LookupJoin):  # The +U of a join may find no partner.
        return DeleteUpdateBefore(key) if others_want_before else None
    # A source sends its -U rows unasked.
    return DropUpdateBefore(key) if others_want_before or not origin.inputs else None


def _unstable_columns(rows: Node) -> set[int]:
    if not isinstance(rows.op, Calc):
        return set()
    below = _unstable_columns(rows.inputs[0])
    return {
        index
        for index, output in enumerate(rows.op.outputs)
        if not is_deterministic(output) or columns_in(output) & below
    }
