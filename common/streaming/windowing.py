"""All that a window or a join consists of, as it travels to the workers."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tailrace.common.streaming import windows
from tailrace.common.streaming.assigners import WindowAssigner
from tailrace.common.streaming.functions import AggregateFunction, Function, ReduceFunction, Results, method_of
from tailrace.common.streaming.output_tag import OutputTag
from tailrace.common.streaming.process_functions import FlatJoinFunction
from tailrace.common.streaming.runtime import RuntimeContext
from tailrace.common.streaming.triggering import Trigger


class Listing(AggregateFunction):
    """Keeps every record."""

    create_accumulator: Any = list

    def add(self, value: Any, accumulator: Any) -> Any:
        accumulator.append(value)
        return accumulator

    def get_result(self, accumulator: Any) -> Any:
        return accumulator.copy()

    def merge(self, acc_a: Any, acc_b: Any) -> Any:
        acc_a += acc_b
        return acc_a


class Wrapping(Function):
    """A function of ours around one of the user's, which it opens and closes."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def open(self, runtime_context: RuntimeContext) -> None:
        if isinstance(self.function, Function):
            self.function.open(runtime_context)

    def close(self) -> None:
        if isinstance(self.function, Function):
            self.function.close()


class IntervalJoining(Wrapping):
    def __init__(self, function: Any, late_tags: list[OutputTag | None]) -> None:
        super().__init__(function)
        self.join = method_of(function, "process_element")
        self.late_tags = late_tags


class CoGrouping(Wrapping, windows.WindowFunction[Any, Any, Any, Any]):
    """Its inputs are triples of a side, a key and a record."""

    method_name = "co_group"
    gives_many = True

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.method = method_of(function, self.method_name)

    def apply(self, key: Any, window: Any, inputs: Iterable[Any]) -> Results:
        sides: tuple[list[Any], list[Any]] = ([], [])
        for side, _, value in inputs:
            sides[side].append(value)
        return self.combine(*sides)

    def combine(self, first: list[Any], second: list[Any]) -> Results:
        results: Results = self.method(first, second)
        return results


class Pairing(CoGrouping):
    method_name = "join"

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.gives_many = isinstance(function, FlatJoinFunction) or inspect.isgeneratorfunction(self.method)

    def combine(self, first: list[Any], second: list[Any]) -> Results:
        results = itertools.starmap(self.method, itertools.product(first, second))
        return itertools.chain.from_iterable(filter(None, results)) if self.gives_many else results


class Reducing(Wrapping, AggregateFunction):
    def __init__(self, function: ReduceFunction | Callable[[Any, Any], Any]) -> None:
        super().__init__(function)
        self._reduce = method_of(function, "reduce")

    def create_accumulator(self) -> Any:
        return None

    def add(self, value: Any, accumulator: Any) -> Any:
        return value if accumulator is None else self._reduce(accumulator, value)

    def get_result(self, accumulator: Any) -> Any:
        return accumulator

    def merge(self, acc_a: Any, acc_b: Any) -> Any:
        return self._reduce(acc_a, acc_b)


class Evaluating(Wrapping):
    """Gives every kind of window function one signature. A plain function is called as `apply` is."""

    def __init__(self, function: Any, keyed: bool) -> None:
        super().__init__(function)
        self._keyed = keyed
        self._with_context = isinstance(function, windows.ProcessWindowFunction | windows.ProcessAllWindowFunction)
        if isinstance(function, Function):
            self._keyed = not isinstance(function, windows.AllWindowFunction | windows.ProcessAllWindowFunction)
        self.method = None if function is None else method_of(function, "process" if self._with_context else "apply")

    def evaluate(self, key: Any, context: windows.WindowContext[Any], inputs: list[Any]) -> Results:
        if self.method is None:
            return inputs
        where = context if self._with_context else context.window()
        results: Results = self.method(key, where, inputs) if self._keyed else self.method(where, inputs)
        return results

    def clear(self, context: windows.WindowContext[Any]) -> None:
        if self._with_context:
            self.function.clear(context)


@dataclass
class Windowing(Function):
    assigner: WindowAssigner[Any, Any]
    trigger: Trigger[Any, Any]
    lateness_ms: int
    late_tag: OutputTag | None
    aggregate: AggregateFunction
    function: Evaluating

    def open(self, runtime_context: RuntimeContext) -> None:
        self.aggregate.open(runtime_context)
        self.function.open(runtime_context)

    def close(self) -> None:
        self.aggregate.close()
        self.function.close()
