"""What an operator does, and what it may ask of its task. Operators do no I/O, and one thread calls them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import polars as pl

from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Subtask
from tailrace.common.datatypes import DataType
from tailrace.common.jobgraph import Vertex
from tailrace.common.messages import LATE_ROWS
from tailrace.common.plan.node import Op
from tailrace.taskmanager.elements import Element
from tailrace.taskmanager.measuring.lateness import Lateness
from tailrace.taskmanager.state import KeyedState
from tailrace.taskmanager.state.expiring import ExpiringState


class State(Protocol):
    """What a checkpoint saves."""

    @property
    def types(self) -> Sequence[DataType]:
        """Those of the snapshot's key columns k0, k1, ..., which start with the shuffle's keys."""

    def __len__(self) -> int: ...

    def snapshot(self) -> pl.DataFrame: ...

    def restore(self, snapshot: pl.DataFrame) -> None: ...


@dataclass
class Context:
    vertex: Vertex
    config: Config
    subtask: Subtask
    watermark: int = START_OF_TIME
    """The least over all inputs."""
    states: dict[str, State] = field(default_factory=dict)
    replicated: set[str] = field(default_factory=set)
    """The names of the states that are the same in every subtask. One subtask saves them, and all restore them."""
    event_time: int | None = None
    """Set by what gives rows their times: that of a recent row."""
    lateness: Lateness = field(default_factory=Lateness)

    def keyed_state(self, name: str, key_types: Sequence[DataType], ttl_ms: int = 0) -> KeyedState:
        """All that an operator keeps between calls belongs in such a state. Its keys start with the shuffle's keys."""
        state = ExpiringState(key_types, ttl_ms, self.subtask.now_ms) if ttl_ms else KeyedState(key_types)
        self.states[name] = state
        return state

    def expire_state(self) -> None:
        for state in self.states.values():
            if isinstance(state, ExpiringState):
                state.expire()

    def count_late(self, late: Flags, times: Ints, watermarks: Ints | int) -> None:
        """The `late` ones among some rows are dropped."""
        if late.any():
            self.subtask.counters[LATE_ROWS] += int(late.sum())
            self.lateness.add((watermarks - times)[late])

    def count_late_record(self, time: int, watermark: int) -> None:
        self.subtask.counters[LATE_ROWS] += 1
        self.lateness.add_alike(int(min(watermark - time, END_OF_TIME)), 1)


class Operator:
    """Each method may be a generator. It is run to its end before the next call, but may be paused between batches."""

    makes_watermarks = False
    """It emits signals of its own among its batches, and those of its input stop here."""
    overtakes_watermarks = False
    """Each batch costs it a round trip, so all that wait are merged, and the watermarks between them come after.
    Stamps still tell which rows are late."""
    bounds_watermark = False
    """It follows the watermarks of all subtasks of its input, though rows stay where they are, and is never idle.
    So no watermark after it can be ahead of its own."""

    def on_batch(self, batch: Batch, side: int) -> Iterable[Element | Future[Any]]:
        """Rows from input number `side`; never none. How rows are cut into batches must not change the output.

        It may also yield a Future, to be paused until that is done. Watermarks and barriers wait behind it.
        """
        raise NotImplementedError

    def on_watermark(self, watermark: int) -> Iterable[Batch]:
        """The end of the input comes as END_OF_TIME."""
        return ()

    def on_input_end(self, side: int) -> Iterable[Batch]:
        """Every channel of one input has ended. The watermark that follows from this comes afterwards."""
        return ()

    def output_watermark(self, watermark: int) -> int:
        """Less than the input's, for an operator that emits rows with earlier times."""
        return watermark

    def waits_for(self) -> int:
        """The watermark at which it will next emit what it holds, or a little less. Only users are told."""
        return END_OF_TIME

    def is_full(self) -> bool:
        """While it is, it is given no batch. It asks for `on_clock` when it has room again."""
        return False

    def wake_at_ms(self) -> int:
        """When `on_clock` should be called."""
        return END_OF_TIME

    def on_clock(self, now_ms: int) -> Iterable[Element]:
        return ()

    def close(self) -> None:
        """No more calls will come. Must be harmless to repeat."""


_FACTORIES: dict[type[Op], Callable[[Any, Context], Operator]] = {}
_Factory = TypeVar("_Factory", bound=Callable[[Any, Context], Operator])


def runs(op: type[Op]) -> Callable[[_Factory], _Factory]:
    """Register the class, or the function that chooses a class, for an operation."""

    def register(factory: _Factory) -> _Factory:
        _FACTORIES[op] = factory
        return factory

    return register


def build(context: Context) -> Operator:
    op = context.vertex.op
    return _FACTORIES[type(op)](op, context)
