"""Plans in the form that travels: the client's logical plan, and the job graph that workers run."""

from __future__ import annotations

import functools
import importlib
import operator
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import msgspec

from tailrace.common import plan
from tailrace.common.checkpoints.metadata import Identity
from tailrace.common.datatypes import DataType
from tailrace.common.plan.node import Field, Node, Op, inputs_first
from tailrace.common.plan.streams import Inlet

Stamps: TypeAlias = Literal["never", "when late", "always", "merged"]
"""Which batches carry the watermark before each row. "merged" is always, and over all splits, not the row's own."""


class Edge(msgspec.Struct, frozen=True):
    source: int
    """The vertex that the rows come from."""
    fields: tuple[Field, ...]
    keys: tuple[int, ...] | None = None
    """See `Op.shuffle_keys`."""
    changing: bool = False
    inlet: Inlet | None = None
    """For an edge that carries Python objects instead of columns."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def types(self) -> list[DataType]:
        return [field.type for field in self.fields]


class Vertex(msgspec.Struct, frozen=True):
    """An operation, of which every worker of the job runs one subtask. Vertices are listed after their inputs."""

    packed_op: msgspec.Raw
    inputs: tuple[Edge, ...]
    fields: tuple[Field, ...]
    at: str = ""
    emits_before: bool = False
    """Whether anything downstream needs the -U rows."""
    stamps: Stamps = "never"
    """What is wanted downstream."""
    merges_stamps: bool = False
    """The stamps of one channel must be held back to the watermarks of the others."""
    parallelism: int = 0
    """If not 0, only so many subtasks get rows. The others just pass barriers on."""
    pace_group: int = 0
    """For a source: those of one group feed one operator, and are read in step by event time."""

    @property
    def op(self) -> Op:
        op: Op = _op_decoder().decode(self.packed_op)
        return op

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def types(self) -> list[DataType]:
        return [field.type for field in self.fields]


class JobGraph(msgspec.Struct, frozen=True):
    vertices: tuple[Vertex, ...]
    config: dict[str, str]
    parallelism: int
    bounded: bool
    is_query: bool
    """Its rows go to the client."""
    identities: list[Identity]


def vertex_of(node: Node, inputs: Sequence[Edge], **planned: Any) -> Vertex:
    return Vertex(msgspec.Raw(msgspec.msgpack.encode(node.op)), tuple(inputs), node.fields, node.at, **planned)


def flatten(roots: Sequence[Node]) -> tuple[Vertex, ...]:
    """A logical plan as a list, so that a shared subplan is sent once."""
    numbers = {node: number for number, node in enumerate(inputs_first(roots))}
    return tuple(vertex_of(node, [Edge(numbers[each], ()) for each in node.inputs]) for node in numbers)


def unflatten(vertices: Sequence[Vertex]) -> list[Node]:
    nodes: list[Node] = []
    for vertex in vertices:
        nodes.append(Node(vertex.op, tuple(nodes[edge.source] for edge in vertex.inputs), vertex.fields, vertex.at))
    consumed = {edge.source for vertex in vertices for edge in vertex.inputs}
    return [node for number, node in enumerate(nodes) if number not in consumed]


@functools.cache
def _op_decoder() -> msgspec.msgpack.Decoder[Any]:
    # Only now, since that loads Polars, which a process that just passes plans on can do without.
    for module in pkgutil.iter_modules(plan.__path__):
        importlib.import_module(f"{plan.__name__}.{module.name}")

    def kinds(base: type[Op]) -> Iterator[type[Op]]:
        for kind in base.__subclasses__():
            yield kind
            yield from kinds(kind)

    return msgspec.msgpack.Decoder(functools.reduce(operator.or_, kinds(Op)))
