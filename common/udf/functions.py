"""The classes that users extend. `tailrace.table.udf` exports them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from tailrace.common.config import Config
from tailrace.common.connectors import Subtask
from tailrace.common.execution_config import JOB_PARAMETERS
from tailrace.common.streaming.metrics import MetricGroup
from tailrace.common.streaming.runtime import RuntimeContext

T = TypeVar("T")
ACC = TypeVar("ACC")

_QUOTABLE = r"""\s*(?:'((?:[^']|'')*)'|"([^"]*)"|([^%s]*?))\s*"""
_PARAMETER = re.compile(_QUOTABLE % ",:" + ":" + _QUOTABLE % "," + "(?:,|$)")


class FunctionContext(RuntimeContext):
    """Tells a function where it runs, and gives it metrics and the job's parameters."""

    def __init__(self, name: str, subtask: Subtask, config: Config) -> None:
        # Parameters come one to an option, or all in one, as "key:value,key:value".
        listed = _PARAMETER.findall(config.get(JOB_PARAMETERS.rstrip("."), "").strip().strip("{}"))
        parameters = {JOB_PARAMETERS + "".join(parts[:3]): "".join(parts[3:]) for parts in listed}
        super().__init__(name, subtask, {**parameters, **config})

    def get_metric_group(self) -> MetricGroup:
        return self.get_metrics_group()


class UserDefinedFunction(ABC):  # noqa: B024
    """Each place that calls it gets a copy of its own, in each subtask."""

    def open(self, function_context: FunctionContext) -> None:  # noqa: B027
        """Called on the worker before the first row. Make connections and load models here."""

    def close(self) -> None:  # noqa: B027
        """Called after the last row, if `open` was."""

    def is_deterministic(self) -> bool:
        """Whether equal arguments always give equal results."""
        return True


class ScalarFunction(UserDefinedFunction):
    @abstractmethod
    def eval(self, *args: Any, **kwargs: Any) -> Any:
        """The result for one row. NULL is None, both ways."""


class AsyncScalarFunction(UserDefinedFunction):
    @abstractmethod
    async def eval(self, *args: Any, **kwargs: Any) -> Any:
        """The result for one row. Several rows are awaited at once, and their results keep their order."""


class TableFunction(UserDefinedFunction):
    @abstractmethod
    def eval(self, *args: Any, **kwargs: Any) -> Any:
        """Yield any number of rows, each a Row, a tuple or a single value."""


class ImperativeAggregateFunction(UserDefinedFunction, Generic[T, ACC]):
    """Folds the rows of a group into an accumulator, which may be any object that can be pickled."""

    @abstractmethod
    def create_accumulator(self) -> ACC: ...

    @abstractmethod
    def accumulate(self, accumulator: ACC, *args: Any, **kwargs: Any) -> None:
        """Add a row, by changing the accumulator in place."""

    def retract(self, accumulator: ACC, *args: Any, **kwargs: Any) -> None:
        """Take a row back. Without this, the rows of an updating input are kept, and accumulated anew."""
        raise NotImplementedError(f"{type(self).__name__} has no `retract`.")

    def merge(self, accumulator: ACC, accumulators: Iterable[ACC]) -> None:
        """Add other accumulators. Without this, the rows of windows that overlap or merge are kept."""
        raise NotImplementedError(f"{type(self).__name__} has no `merge`.")

    def get_result_type(self) -> Any:
        """Used if `udaf` or `udtaf` is given none."""

    def get_accumulator_type(self) -> Any:
        """Never needed, since accumulators are pickled."""


class AggregateFunction(ImperativeAggregateFunction[T, ACC]):
    @abstractmethod
    def get_value(self, accumulator: ACC) -> T:
        """The result so far. It must leave the accumulator as it is."""


class TableAggregateFunction(ImperativeAggregateFunction[T, ACC]):
    @abstractmethod
    def emit_value(self, accumulator: ACC) -> Iterable[T]:
        """The group's rows so far, which replace those that it had."""


def result_method(function: Any) -> Callable[..., Any]:
    """The method that gives a function's results; for a plain callable, itself."""
    if isinstance(function, ImperativeAggregateFunction):
        function = getattr(function, "emit_value" if isinstance(function, TableAggregateFunction) else "get_value")
    method: Callable[..., Any] = getattr(function, "eval") if isinstance(function, UserDefinedFunction) else function  # noqa: B009
    return method


def defines(function: object, method: str) -> bool:
    """Whether an aggregate function has a `retract` or a `merge` of its own."""
    inherited = getattr(ImperativeAggregateFunction, method)
    return getattr(type(function), method, inherited) is not inherited
