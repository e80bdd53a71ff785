"""Naming each node by what it computes, so that stored state finds its home again after the job has been edited.

A node's rows are named by the node pruned to no columns, and each column by the node pruned to just that one. Those are
the same whatever else the job selects, and whatever the columns are called.

The names of operations and of their fields go into the hashes, so renaming one needs a migration of stored identities.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from tailrace.common.checkpoints.metadata import Identity
from tailrace.common.expressions import Call, Column, Expr, conjuncts, walk
from tailrace.common.plan.join_ops import Join
from tailrace.common.plan.late_rows import MarkLateRows
from tailrace.common.plan.node import Narrowed, Node
from tailrace.common.plan.over import Over
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.streams import StreamOp
from tailrace.common.plan.tables import Scan, TableSpec, Write
from tailrace.common.user_code import Code

_LONGEST_DESCRIPTION = 200
_INCIDENTAL = {"overload", "nullable", "pickled", "own_modules", "retry"}


class Lineage(NamedTuple):
    origin: str
    filters: frozenset[str]
    columns: Sequence[str]

    @property
    def rows(self) -> str:
        return _hash(self.origin, sorted(self.filters))


def lineages(nodes: Sequence[Node]) -> dict[Node, Lineage]:
    """`nodes` are listed after their inputs."""
    known: dict[Node, Lineage] = {}
    for node in nodes:
        op, inputs = node.op, [known[each] for each in node.inputs]
        if isinstance(op, Calc):
            origin, filters, columns = inputs[0]
            filters |= {_expression(term, columns) for term in conjuncts(op.condition)}
            known[node] = Lineage(origin, filters, [_expression(output, columns) for output in op.outputs])
        elif isinstance(op, Scan):
            types = {each.index: str(each.type.bare()) for each in walk(*op.outputs) if isinstance(each, Column)}
            reads = [_hash(op.table.name, name, types.get(index)) for index, name in enumerate(op.read_names)]
            known[node] = Lineage(
                _hash("Scan", op.table.name), frozenset(), [_expression(each, reads) for each in op.outputs]
            )
        elif isinstance(op, MarkLateRows):  # A job that starts to keep its late rows keeps its state.
            known[node] = inputs[0]._replace(columns=[*inputs[0].columns, _hash("late", inputs[0].rows)])
        elif isinstance(op, StreamOp):  # What user code computes cannot be known.
            origin = _hash(type(op).__name__, op.uid or op.number)
            known[node] = Lineage(origin, frozenset(), [_hash(origin, column) for column in range(len(node.fields))])
        elif isinstance(op, Write):
            origin = _hash("Write", op.table.name)
            known[node] = Lineage(origin, frozenset(), [_hash(origin, name) for name in node.names])
        else:
            cut = [op.narrow(node, {column}) for column in range(len(node.fields))]
            columns = [
                _hash(_computation(each, inputs), list(each.outputs).index(column)) for column, each in enumerate(cut)
            ]
            known[node] = Lineage(_computation(op.narrow(node, set()), inputs), frozenset(), columns)
    return known


def identify(nodes: Sequence[Node], changing: Sequence[Sequence[bool]]) -> list[Identity]:
    """`changing` tells, for each input of each node, whether it takes rows back."""
    known, identities, repeats = lineages(nodes), [], Counter[str]()
    for node, inputs_change in zip(nodes, changing, strict=True):
        lineage = known[node]
        layout = lineage.rows  # A source's positions and a sink's files suit any columns.
        if node.inputs and not isinstance(node.op, Write | StreamOp):
            whole = Narrowed(node.op, (), [range(len(each.fields)) for each in node.inputs])
            layout = _hash(_computation(whole, [known[each] for each in node.inputs]), inputs_change)
        repeats[layout] += 1
        details = f"table={node.op.table.name}" if isinstance(node.op, Scan | Write) else node.op.describe(node)
        description = f"{type(node.op).__name__}({details[:_LONGEST_DESCRIPTION]})"
        columns = dict(zip(lineage.columns, node.names, strict=True))
        identities.append(Identity(lineage.rows, columns, f"{layout}-{repeats[layout]}", description, not node.inputs))
    return identities


def _computation(narrowed: Narrowed, inputs: Sequence[Lineage]) -> str:
    fed = [
        (each.rows, [each.columns[index] for index in read]) for each, read in zip(inputs, narrowed.inputs, strict=True)
    ]
    return _hash(_plain(narrowed.op), fed)


def _expression(node: Expr, columns: Sequence[str]) -> str:
    if isinstance(node, Column):
        return columns[node.index]
    return (
        _hash(node.name, [_expression(arg, columns) for arg in node.args], str(node.type.bare()))
        if isinstance(node, Call)
        else _hash(_plain(node))
    )


def _plain(value: Any) -> Any:
    """Leaves out what does not bear on the result, and fields at their defaults, so that a release may add some."""
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if not isinstance(value, msgspec.Struct):
        return value
    if isinstance(value, TableSpec):  # Its options may change, and hold passwords.
        return value.name
    if isinstance(value, Code):  # A lambda is named after its file and line, and may be moved.
        value = Code(re.sub(r" \(.*:\d+\)$", "", value.name), b"")
    names = value.__struct_fields__
    defaults = dict(zip(reversed(names), reversed(value.__struct_defaults__), strict=False))
    # The time to live may change, except where it decides what is stored.
    incidental = _INCIDENTAL if isinstance(value, Join | Over) else {*_INCIDENTAL, "ttl_ms"}
    kept = (name for name in names if name not in incidental and getattr(value, name) != defaults.get(name, ...))
    return [type(value).__name__, {name: _plain(getattr(value, name)) for name in kept}]


def _hash(*parts: Any) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="sorted")).hexdigest()[:20]
