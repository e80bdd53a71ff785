"""A job graph as users see it: names, edges and time zones, without figures."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tailrace.common.config import TIME_ZONE
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import TRUE, Call, walk
from tailrace.common.jobgraph import Edge, JobGraph, Vertex
from tailrace.common.observations import Exchange, Input, VertexReport
from tailrace.common.plan.node import Op, Time
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.streams import Dealing, StreamOp
from tailrace.common.plan.tables import Collect, Scan, Write

_EXCHANGES: dict[Dealing, Exchange] = {
    "local": "forward",
    "in turn": "rebalance",
    "by key": "hash",
    "to all": "broadcast",
    "to first": "single",
    "by partitioner": "custom",
}


def outline(graph: JobGraph, ops: Sequence[Op]) -> list[VertexReport]:
    """The descriptions are those of the identities, which leave the tables' options out."""
    zone, uses = TIME_ZONE.read(graph.config).name, Counter[str]()
    vertices = []
    for vertex, op, identity in zip(graph.vertices, ops, graph.identities, strict=True):
        uses[name := _name(op)] += 1
        name += f" {uses[name]}" * (uses[name] > 1)
        inputs = list(map(_input, vertex.inputs))
        vertices.append(
            VertexReport(name, identity.description, vertex.at, inputs, "UTC" if _has_wall_time(vertex) else zone)
        )
    return vertices


def _name(op: Op) -> str:
    match op:
        case Scan():
            return f"read {op.table.name}"
        case Write():
            return f"write {op.table.name}"
        case Collect():
            return "results"
        case Calc():
            calls = (each for each in walk(*op.outputs, op.condition) if isinstance(each, Call))
            users = sorted({call.function.name for call in calls if call.function})
            return f"call {', '.join(users)}" if users else "compute" if op.condition == TRUE else "filter"
        case StreamOp():
            return op.name
    return re.sub(r"(?<=.)(?=[A-Z])", " ", type(op).__name__).lower()


def _input(edge: Edge) -> Input:
    if edge.inlet:
        return Input(edge.source, _EXCHANGES[edge.inlet.dealing])
    exchange: Exchange = "forward" if edge.keys is None else "hash" if edge.keys else "single"
    return Input(edge.source, exchange, [edge.fields[key].name for key in edge.keys or ()])


def _has_wall_time(vertex: Vertex) -> bool:
    """A TIMESTAMP is counted as if it were in UTC. All other event times are instants."""
    fields = [field for edge in vertex.inputs for field in edge.fields] or vertex.fields
    zoned = [field.window.window.zoned for field in fields if field.window]
    zoned += [field.type.kind is Kind.TIMESTAMP_LTZ for field in fields if field.time is Time.ROWTIME]
    return bool(zoned) and not any(zoned)
