"""The operations of the DataStream API. Between them travel Python objects (`Records`), not columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal, TypeAlias

import msgspec

from tailrace.common import datatypes as t
from tailrace.common.plan.node import Field, Node, Op, Traits
from tailrace.common.user_code import Code

STREAM_FIELDS = (Field("key", t.BIGINT),)
"""The fields of every node that emits records. All that the engine sees of one is the bucket of its key."""

Dealing: TypeAlias = Literal["local", "in turn", "by key", "to all", "to first", "by partitioner"]


class Inlet(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the records of one input node reach an operation."""

    dealing: Dealing = "local"
    """Between two different parallelisms, the planner changes "local" to "in turn"."""
    tag: str | None = None
    """The side output to take, instead of the main one."""
    partitioner: Code | None = None
    side: int = 0
    """Which of two connected streams it belongs to. A union is several inlets on one side."""
    copies: bool = False
    """Another operation gets the same records, and either might change them."""

    @property
    def shuffle_keys(self) -> tuple[int, ...] | None:
        return None if self.dealing == "local" else (0,) if self.dealing == "by key" else ()


class StreamOp(Op, frozen=True, kw_only=True):
    code: Code
    """The user's function and the type of its results, as a pair."""
    name: str
    number: int = 0
    """Its position in the program. Two steps that look alike are still two, as user code may have effects."""
    uid: str = ""
    parallelism: int = 0
    """0 stands for the job's."""
    inlets: tuple[Inlet, ...] = ()
    """One for each input that carries records."""

    def describe(self, node: Node) -> str:
        return f"name=[{self.name}]" + (f", parallelism=[{self.parallelism}]" if self.parallelism else "")

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits()

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.inlets[side].shuffle_keys if self.inlets else None

    @property
    def keyed(self) -> bool:
        return bool(self.inlets) and self.inlets[0].dealing == "by key"


class StreamSource(StreamOp, frozen=True, kw_only=True):
    bounded: bool


class StreamMap(StreamOp, frozen=True, kw_only=True):
    """Calls a plain function on each record. It has no context and no state, which makes for the tightest loop."""

    keeps_stamps: ClassVar[bool] = True
    result: Literal["record", "verdict", "key"]


class StreamProcess(StreamOp, frozen=True, kw_only=True):
    """Calls a method of the user's function on each record, with state, timers and side outputs."""

    follows_stamps: ClassVar[bool] = True
    methods: tuple[str, ...]
    """One for each side."""


class StreamReduce(StreamOp, frozen=True, kw_only=True):
    keeps_stamps: ClassVar[bool] = True
    only_final: bool


class StreamSort(StreamOp, frozen=True, kw_only=True):
    """For batch mode: holds all records, and emits them key by key, in the order of their timestamps."""


class StreamTimestamps(StreamOp, frozen=True, kw_only=True):
    periodic: bool
    """False where a watermark after each batch would make records late only because of how the input was cut."""


class StreamWindow(StreamOp, frozen=True, kw_only=True):
    follows_stamps: ClassVar[bool] = True


class StreamIntervalJoin(StreamOp, frozen=True, kw_only=True):
    """Pairs records whose times differ, right minus left, by `lower_ms` to `upper_ms`, both included."""

    lower_ms: int
    upper_ms: int


class StreamAsync(StreamOp, frozen=True, kw_only=True):
    capacity: int


class StreamSink(StreamOp, frozen=True, kw_only=True):
    """Gives records to a Python sink, or drops them if the function is None."""


class StreamPrint(StreamOp, frozen=True, kw_only=True):
    label: str


class StreamCollect(StreamOp, frozen=True, kw_only=True):
    """Sends records to the client."""


class ColumnsToRecords(StreamOp, frozen=True, kw_only=True):
    """From a table's rows, of any kind, to records of the result type. A type without fields takes one column."""

    keeps_stamps: ClassVar[bool] = True
    columns: tuple[int, ...]
    rowtime: int | None = None
    """The column, a timestamp in milliseconds, that gives each record its time."""
    wants_before: bool = True
    periodic: bool = False
    """As for a stream's own watermarks, only those between batches count."""

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return self.wants_before

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return () if self.parallelism == 1 else None


class RecordsToColumns(StreamOp, frozen=True, kw_only=True):
    """From records of the result type to a column for each field, or to one column for a type without fields."""

    keeps_stamps: ClassVar[bool] = True
    with_times: bool = False
    """A last column, a timestamp in milliseconds, holds each record's time."""
    changing: bool = False
    """The records are Rows of any kind. Otherwise a kind other than INSERT is an error."""

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(updates=self.changing, deletes=self.changing)
