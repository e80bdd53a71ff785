"""Nodes, their columns, and what the planner asks of every operation."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from tailrace.common.datatypes import DataType
from tailrace.common.expressions import Column, Expr, renumber


class Time(enum.StrEnum):
    ROWTIME = "ROWTIME"
    PROCTIME = "PROCTIME"


class Window(msgspec.Struct, frozen=True):
    kind: Literal["TUMBLE", "HOP", "CUMULATE", "SESSION"]
    size_ms: int
    """For SESSION, the gap."""
    step_ms: int
    """The distance between the ends of two windows."""
    offset_ms: int
    time: Time
    zoned: bool
    """The time attribute is a TIMESTAMP_LTZ, so windows follow the clocks of the session's zone."""


class WindowColumn(msgspec.Struct, frozen=True):
    part: Literal["start", "end", "time"]
    window: Window


class Field(msgspec.Struct, frozen=True, omit_defaults=True):
    """A column of a node. It stays a time attribute or a window's bound for as long as it is only passed along."""

    name: str
    type: DataType
    time: Time | None = None
    window: WindowColumn | None = None

    def renamed(self, name: str) -> Field:
        return replace(self, name=name)

    def plain(self) -> Field:
        return Field(self.name, self.type)

    def type_text(self) -> str:
        return f"{self.type} *{self.time}*" if self.time else str(self.type)


class Traits(NamedTuple):
    """What the planner knows about the stream that a node emits."""

    updates: bool = False
    deletes: bool = False
    keys: frozenset[frozenset[int]] = frozenset()
    """Sets of columns that identify a row, so that an update can replace it without a -U."""

    @property
    def changing(self) -> bool:
        return self.updates or self.deletes


class Kept:
    """The columns of an input that survive pruning, and their new numbers."""

    def __init__(self, columns: Iterable[int]) -> None:
        self.columns = sorted(set(columns))
        self._positions = {column: position for position, column in enumerate(self.columns)}

    def index(self, column: int) -> int:
        return self._positions[column]

    def indices(self, columns: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(self.index, columns))

    def expr(self, expression: Expr) -> Expr:
        return renumber(expression, self.index)


class Narrowed(NamedTuple):
    op: Op
    outputs: Sequence[int]
    """Which of the old output columns `op` gives, in its order."""
    inputs: Sequence[Sequence[int]]
    """Which of each input's old columns `op` is to get, in the order it expects."""


class Op(msgspec.Struct, frozen=True, tag=True, tag_field="op"):
    """An operation, without its inputs. `taskmanager/operators/` has the operator that runs each."""

    keeps_stamps: ClassVar[bool] = False
    """Its rows are its input's rows, with their watermark stamps."""
    follows_stamps: ClassVar[bool] = False
    """It moves its own watermark to each row's stamp, so no stamp may be ahead of another split or channel."""

    def describe(self, node: Node) -> str:
        """The details that EXPLAIN shows after the operation's name."""
        return ""

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        """Raises SqlError for input that the operation cannot take."""
        return Traits(any(each.updates for each in inputs), any(each.deletes for each in inputs))

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        """Whether an input must send -U rows, given whether they are `wanted` of this operation."""
        return True

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        """The columns by which an input is dealt to subtasks. None leaves rows where they are; () sends all to one."""
        return None

    def drops_late_rows(self) -> bool:
        return False

    def grows_without_bound(self) -> bool:
        return False

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        """This operation, cut down to give at least the `needed` columns."""
        return Narrowed(self, range(len(node.fields)), [range(len(each.fields)) for each in node.inputs])


@dataclass(frozen=True, eq=False)
class Node:
    op: Op
    inputs: tuple[Node, ...]
    fields: tuple[Field, ...]
    at: str = ""
    """Where the SQL asks for it, for errors."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def types(self) -> list[DataType]:
        return [field.type for field in self.fields]

    def column(self, index: int) -> Column:
        return Column(index, self.fields[index].type)

    def columns(self) -> list[Expr]:
        return [self.column(index) for index in range(len(self.fields))]

    def listed(self, indices: Iterable[int]) -> str:
        return ", ".join(self.fields[index].name for index in indices)


def inputs_first(roots: Iterable[Node]) -> list[Node]:
    """Every node under the roots once, each after its inputs."""
    ordered: dict[Node, None] = {}
    waiting = list(roots)[::-1]
    while waiting:
        if unseen := [each for each in waiting[-1].inputs if each not in ordered]:
            waiting += reversed(unseen)
        else:
            ordered[waiting.pop()] = None
    return list(ordered)
