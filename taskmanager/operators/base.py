"""What an operator does, and what it may ask of its task. Operators do no I/O, and one thread calls them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Subtask
from tailrace.common.datatypes import DataType
from tailrace.common.jobgraph import Vertex
from tailrace.common.plan.node import Op
from tailrace.taskmanager.state import KeyedState
from tailrace.taskmanager.state.expiring import ExpiringState

LATE_ROWS = "late rows dropped"


@dataclass
class Context:
    vertex: Vertex
    config: Config
    subtask: Subtask
    watermark: int = START_OF_TIME
    """The least over all inputs."""
    states: dict[str, KeyedState] = field(default_factory=dict)

    def keyed_state(self, name: str, key_types: Sequence[DataType], ttl_ms: int = 0) -> KeyedState:
        """All that an operator keeps between calls belongs in such a state. Its keys start with the shuffle's keys."""
        self.states[name] = ExpiringState(key_types, ttl_ms, self.subtask.now_ms) if ttl_ms else KeyedState(key_types)
        return self.states[name]

    def expire_state(self) -> None:
        for state in self.states.values():
            if isinstance(state, ExpiringState):
                state.expire()

    def count_late(self, rows: int) -> None:
        self.subtask.counters[LATE_ROWS] += rows


class Operator:
    """Each method may be a generator. It is run to its end before the next call, but may be paused between batches."""

    def on_batch(self, batch: Batch, side: int) -> Iterable[Batch]:
        """Rows from input number `side`; never none. How rows are cut into batches must not change the output."""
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

    def wake_at_ms(self) -> int:
        """When `on_clock` should be called."""
        return END_OF_TIME

    def on_clock(self, now_ms: int) -> Iterable[Batch]:
        return ()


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
